// Between bit patterns and floats, by integer arithmetic.
#pragma once

#include <bit>
#include <cstdint>

#include "tcemu/convert.hpp"

namespace tcemu::detail {

/// Exact for every format but f64.
constexpr float to_float(Bits bits, Format from) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(convert(bits, from, Format::f32)));
}

/// The format's largest finite value that is also a float.
constexpr float largest_float(Format format) {
  const Format narrower = format == Format::f64 ? Format::f32 : format;
  return to_float(layout(narrower).max_finite() << layout(narrower).padding_bits, narrower);
}

}  // namespace tcemu::detail
