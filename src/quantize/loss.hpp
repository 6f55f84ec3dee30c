#pragma once

#include <cstddef>

#include "tcemu/quantize.hpp"

namespace tcemu::detail {

/// What quantising a matrix saved, and what it cost.
struct Loss {
  std::size_t bytes = 0;      ///< Codes, scales and any global scale.
  double relative_error = 0;  ///< In the Frobenius norm, over values that are finite both ways.
  double max_error = 0;
  std::size_t saturated = 0;   ///< Values beyond what the largest code stands for.
  std::size_t zeroed = 0;      ///< Nonzero values that became zero.
  std::size_t not_finite = 0;  ///< Values that are Inf or NaN before or after.
};

Loss measure_loss(const ConstMatrixView& original, const QuantizedTensor& tensor);

}  // namespace tcemu::detail
