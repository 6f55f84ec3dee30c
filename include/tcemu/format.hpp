// The number formats, and the ways in which a value can be fitted into one.
#pragma once

#include <cstdint>

#include "detail/portable.hpp"

namespace tcemu {

/// A bit pattern of any format, in the low bits. A tf32 pattern is the whole 32-bit word.
using Bits = std::uint64_t;

/// ue4m3 and ue8m0 are the unsigned formats of block scales.
enum class Format : std::uint8_t {
  f64,
  f32,
  tf32,
  bf16,
  f16,
  e4m3,
  e5m2,
  e3m2,
  e2m3,
  e2m1,
  ue4m3,
  ue8m0,
};

enum class Rounding : std::uint8_t { nearest_even, ties_away, toward_zero, up, down };

/// What becomes of a value beyond a format's range. Formats with neither Inf nor NaN saturate.
enum class Overflow : std::uint8_t {
  inf_or_nan,  ///< As in IEEE 754, with NaN in place of Inf where the format has no Inf.
  saturate,    ///< The largest finite value, for Inf as well.
};

namespace detail {

enum class Specials : std::uint8_t {
  ieee,      ///< The top exponent holds Inf and the NaNs.
  nan_only,  ///< All ones is NaN.
  none,
};

/// How a format lays out its bits. Every limit is derived from these fields.
struct Layout {
  int exponent_bits;
  int fraction_bits;
  Specials specials;
  int padding_bits = 0;  ///< Ignored bits below the fraction.
  bool has_sign = true;
  bool has_zero = true;  ///< Without zero there are no subnormals either.

  TCEMU_HOST_DEVICE constexpr int magnitude_bits() const { return exponent_bits + fraction_bits; }
  TCEMU_HOST_DEVICE constexpr int width() const {
    return (has_sign ? 1 : 0) + magnitude_bits() + padding_bits;
  }
  TCEMU_HOST_DEVICE constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }

  /// The exponent of the smallest normal number, which subnormals share.
  TCEMU_HOST_DEVICE constexpr int min_exponent() const { return (has_zero ? 1 : 0) - bias(); }
  TCEMU_HOST_DEVICE constexpr int max_exponent() const {
    return static_cast<int>(max_finite() >> fraction_bits) - bias();
  }

  // Magnitudes: the exponent and fraction fields, without sign or padding.
  TCEMU_HOST_DEVICE constexpr Bits all_ones() const { return low_bits(magnitude_bits()); }
  TCEMU_HOST_DEVICE constexpr Bits max_finite() const {
    switch (specials) {
      case Specials::ieee: return all_ones() - (Bits{1} << fraction_bits);
      case Specials::nan_only: return all_ones() - 1;
      default: return all_ones();
    }
  }
};

TCEMU_HOST_DEVICE constexpr Layout layout(Format format) {
  switch (format) {
    case Format::f64: return {11, 52, Specials::ieee};
    case Format::f32: return {8, 23, Specials::ieee};
    case Format::tf32: return {8, 10, Specials::ieee, 13};
    case Format::bf16: return {8, 7, Specials::ieee};
    case Format::f16: return {5, 10, Specials::ieee};
    case Format::e4m3: return {4, 3, Specials::nan_only};
    case Format::e5m2: return {5, 2, Specials::ieee};
    case Format::e3m2: return {3, 2, Specials::none};
    case Format::e2m3: return {2, 3, Specials::none};
    case Format::e2m1: return {2, 1, Specials::none};
    case Format::ue4m3: return {4, 3, Specials::nan_only, 0, /*has_sign=*/false};
    default: return {8, 0, Specials::nan_only, 0, /*has_sign=*/false, /*has_zero=*/false};
  }
}

}  // namespace detail

/// The bytes that one element takes in memory. Formats narrower than a byte take a whole one.
TCEMU_HOST_DEVICE constexpr int storage_bytes(Format format) {
  return detail::ceil_div(detail::layout(format).width(), 8);
}

}  // namespace tcemu
