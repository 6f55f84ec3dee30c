// Conversion between formats. Each function rounds once, from the exact value of its argument.
#pragma once

#include <cstdint>

#include "detail/number.hpp"
#include "format.hpp"

namespace tcemu {

/// A NaN becomes all ones but the sign, which is the largest value in a format that has no NaN.
/// The unsigned scale formats take the magnitude, and ue8m0 has its smallest value for zero.
TCEMU_HOST_DEVICE constexpr Bits convert(Bits bits, Format from, Format to,
                                         Rounding rounding = Rounding::nearest_even,
                                         Overflow overflow = Overflow::inf_or_nan) {
  return detail::encode(detail::layout(to), detail::decode(detail::layout(from), bits), rounding,
                        overflow);
}

TCEMU_HOST_DEVICE constexpr Bits to_bits(double value, Format to,
                                         Rounding rounding = Rounding::nearest_even,
                                         Overflow overflow = Overflow::inf_or_nan) {
  return convert(__builtin_bit_cast(std::uint64_t, value), Format::f64, to, rounding, overflow);
}

/// Reads the float's own bits: widening it first would lose a subnormal under flush-to-zero.
TCEMU_HOST_DEVICE constexpr Bits to_bits(float value, Format to,
                                         Rounding rounding = Rounding::nearest_even,
                                         Overflow overflow = Overflow::inf_or_nan) {
  return convert(__builtin_bit_cast(std::uint32_t, value), Format::f32, to, rounding, overflow);
}

/// Exact for every format.
TCEMU_HOST_DEVICE constexpr double to_double(Bits bits, Format from) {
  return __builtin_bit_cast(double, convert(bits, from, Format::f64));
}

}  // namespace tcemu
