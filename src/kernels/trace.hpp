// What a tile reports of each block when it is traced.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/panel.hpp"
#include "tcemu/detail/block_rule.hpp"

namespace tcemu::detail {

struct TracedBlock {
  struct Addend {
    Number value;
    std::int64_t halves;  ///< As aligned, in halves of the window's last bit.
  };

  BlockSource a;
  BlockSource b;
  int exponent = 0;
  std::vector<Addend> addends{};  ///< c, then the terms. Empty if any is Inf or NaN.
  float result = 0;
};

/// A traced tile runs every block by the scalar rule.
using Tracer = std::function<void(const TracedBlock&)>;

}  // namespace tcemu::detail
