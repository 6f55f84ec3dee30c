// How a QuantizedTensor lays out its bytes.
#pragma once

#include <cstddef>

#include "quantize/quantizer.hpp"

namespace tcemu::detail {

std::size_t bytes_per_row(const QuantizedTensor& tensor);

/// The rows and columns of scales, with a swizzled layout's padding.
Shape stored_scale_shape(const QuantizedTensor& tensor);

/// Throws Error unless the fields agree with each other.
void check_tensor(const QuantizedTensor& tensor);

Unpacked unpack(const QuantizedTensor& tensor);

/// From codes with K along their rows, and scales that have a row for each block of K.
QuantizedTensor pack_tensor(const ConstMatrixView& codes, const ConstMatrixView& scales,
                            std::size_t block_lines, std::size_t block_length);

}  // namespace tcemu::detail
