// Vector types and primitives that the kernels share. Highway includes this once for each target.
#if defined(TCEMU_KERNELS_SIMD_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TCEMU_KERNELS_SIMD_INL_HPP
#undef TCEMU_KERNELS_SIMD_INL_HPP
#else
#define TCEMU_KERNELS_SIMD_INL_HPP
#endif

#include "kernels/targets.hpp"

#include <hwy/highway.h>

#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/lanes.hpp"
#include "tcemu/detail/number.hpp"

// The arrays of vectors in the kernels live in registers only if their loops are unrolled. Loops
// over k are not: unrolled whole, their sums are regrouped and spilled.
#ifndef TCEMU_UNROLLED
#ifdef __SANITIZE_ADDRESS__
#define TCEMU_UNROLLED  // Instrumented, the copies would take minutes to compile.
#else
#define TCEMU_UNROLLED _Pragma("GCC unroll 16")
#endif
#define TCEMU_ROLLED _Pragma("GCC unroll 1")
#endif

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> df{};
inline constexpr hn::ScalableTag<std::int32_t> di{};
inline constexpr hn::ScalableTag<std::uint32_t> du{};
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;
using Mask = hn::Mask<hn::ScalableTag<std::int32_t>>;
inline constexpr std::size_t lanes = hn::MaxLanes(df);

/// The kernels take four vectors of columns at a time, whose bytes fill one vector.
inline constexpr std::size_t ways = 4;
inline constexpr std::size_t step = ways * lanes;
static_assert(strip_width % step == 0);

inline constexpr std::size_t vector_registers =
    HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

/// The most rows that a kernel takes at once.
inline constexpr std::size_t tallest = 8;

/// The lanes that are packed for a strip of this width. The rest hold anything.
constexpr std::size_t packed_width(std::size_t width) {
  return width <= lanes ? lanes : round_up(width, step);
}

inline constexpr int f32_bias = 127;
inline constexpr int f32_infinity = 0x7f800000;
inline constexpr int f32_nan = 0x7fffffff;

HWY_INLINE Ints ints(int value) { return hn::Set(di, value); }
HWY_INLINE Floats floats(float value) { return hn::Set(df, value); }
HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(di, x); }
HWY_INLINE Floats from_bits(Ints x) { return hn::BitCast(df, x); }
HWY_INLINE Ints load(const std::uint32_t* from) { return hn::BitCast(di, hn::Load(du, from)); }
HWY_INLINE Ints load(const std::int32_t* from) { return hn::Load(di, from); }
HWY_INLINE Floats load(const float* from) { return hn::Load(df, from); }
HWY_INLINE void store(Ints x, std::uint32_t* to) { hn::Store(hn::BitCast(du, x), du, to); }
HWY_INLINE void store(Ints x, std::int32_t* to) { hn::Store(x, di, to); }
HWY_INLINE void store(Floats x, float* to) { hn::Store(x, df, to); }
HWY_INLINE bool any(Mask mask) { return !hn::AllFalse(di, mask); }
HWY_INLINE int largest(Ints x) { return hn::GetLane(hn::MaxOfLanes(di, x)); }
HWY_INLINE Ints clamp(Ints x, int low, int high) {
  return hn::Min(hn::Max(x, ints(low)), ints(high));
}
HWY_INLINE Floats select(Mask mask, Floats yes, Floats no) {
  return hn::IfThenElse(hn::RebindMask(df, mask), yes, no);
}

/// Floats in memory, as a vector of floats or of doubles; and back.
template <class T>
HWY_INLINE auto load_as(const float* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load(from);
  } else {
    const hn::ScalableTag<T> d;
    return hn::PromoteTo(d, hn::Load(hn::Rebind<float, decltype(d)>{}, from));
  }
}

template <class V>
HWY_INLINE void store_as_floats(V x, float* to) {
  const hn::Rebind<float, hn::DFromV<V>> d;
  if constexpr (std::is_same_v<V, Floats>) {
    hn::Store(x, d, to);
  } else {
    hn::Store(hn::DemoteTo(d, x), d, to);
  }
}

/// Calls `visit(row, first column)` for each vector of an extent.
template <class Visit>
HWY_INLINE void for_each_vector(Extent extent, const Visit& visit) {
  for (std::size_t i = 0; i < extent.rows; ++i) {
    for (std::size_t j = 0; j < extent.cols; j += lanes) {
      visit(i, j);
    }
  }
}

/// A change of exponent, and an exponent with its bias, in the place where a float has them.
HWY_INLINE Ints field_step(int change) { return ints(change * (1 << 23)); }
HWY_INLINE Ints field_of(int exponent) { return field_step(exponent + f32_bias); }

/// The biased exponent: 0 for zero and subnormals, 255 for Inf and NaN.
HWY_INLINE Ints exponent_field(Floats x) {
  return hn::ShiftRight<23>(bits_of(x) & ints(f32_infinity));
}

HWY_INLINE Mask is_special(Floats x) { return exponent_field(x) == ints(255); }

/// 2^(field - 127) for a field in 1..254, and zero for 0.
HWY_INLINE Floats power_from_field(Ints field) { return from_bits(hn::ShiftLeft<23>(field)); }

/// x * 2^n, for any n. Only an underflow is inexact, and truncating it in two steps is the same as
/// in one.
HWY_INLINE Floats times_power(Floats x, Ints n) {
  n = clamp(n, -252, 252);
  const Ints half = hn::ShiftRight<1>(n);
  return x * power_from_field(half + ints(f32_bias)) * power_from_field(n - half + ints(f32_bias));
}

/// Truncates. A lane that is out of range gets any value: on x86 this skips the fix-up with which
/// Highway's ConvertTo triples the cost.
HWY_INLINE Ints truncate(Floats x) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_cvttps_epi32(x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(x.raw)};
#elif HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  return hn::ConvertTo(di, hn::IfThenZeroElse(hn::IsNaN(x), x));
#else
  return hn::ConvertTo(di, x);
#endif
}

/// x * y + z, rounded once. On the portable targets Highway's MulAdd rounds twice.
HWY_INLINE Floats fused(Floats x, Floats y, Floats z) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  std::array<Lanes<float>, 3> parts;
  store(x, parts[0].data());
  store(y, parts[1].data());
  store(z, parts[2].data());
  for (std::size_t i = 0; i < lanes; ++i) {
    parts[0][i] = std::fma(parts[0][i], parts[1][i], parts[2][i]);
  }
  return load(parts[0].data());
#else
  return hn::MulAdd(x, y, z);
#endif
}

/// magnitude / 2^shift, rounded. The magnitude is below 2^30 and the shift at most 30.
HWY_INLINE Ints shift_rounded(Ints magnitude, Ints shift, Mask negative, Rounding rounding) {
  const Ints unit = ints(1) << shift;
  const Ints all_dropped = unit - ints(1);
  Ints increment = ints(0);
  if (rounding == Rounding::nearest_even) {
    increment = hn::ShiftRight<1>(all_dropped + ((magnitude >> shift) & ints(1)));
  } else if (rounding == Rounding::ties_away) {
    increment = hn::ShiftRight<1>(unit);
  } else if (rounding == Rounding::up) {
    increment = hn::IfThenZeroElse(negative, all_dropped);
  } else if (rounding == Rounding::down) {
    increment = hn::IfThenElseZero(negative, all_dropped);
  }
  return (magnitude + increment) >> shift;
}

/// Numbers taken apart: significand * 2^(exponent - fraction bits). As in the scalar decoder,
/// subnormals are not normalised.
struct Fields {
  Ints sign;  ///< In the top bit.
  Ints magnitude;
  Ints exponent;
  Ints significand;
  Mask special;
  Mask infinite;

  /// The signed float significand * 2^unit, or Inf, or NaN. The unit is from -126 to 127.
  HWY_INLINE Floats value(Ints unit) const {
    const Floats finite = hn::ConvertTo(df, significand) * power_from_field(unit + ints(f32_bias));
    const Ints other = hn::IfThenElse(infinite, ints(f32_infinity), ints(f32_nan));
    return from_bits(hn::IfThenElse(special, other, bits_of(finite)) | sign);
  }
};

HWY_INLINE Fields take_apart(const Layout& from, Ints codes) {
  const auto max_finite = static_cast<int>(from.max_finite());
  const Ints magnitude =
      hn::ShiftRightSame(codes, from.padding_bits) & ints(static_cast<int>(from.all_ones()));
  const Ints field = hn::Max(hn::ShiftRightSame(magnitude, from.fraction_bits),
                             ints(from.min_exponent() + from.bias()));
  return {
      hn::ShiftLeftSame(codes, 32 - from.width()) & ints(from.has_sign ? INT32_MIN : 0),
      magnitude,
      field - ints(from.bias()),
      magnitude - hn::ShiftLeftSame(field - ints(1), from.fraction_bits),
      magnitude > ints(max_finite),
      magnitude == ints(from.specials == Specials::ieee ? max_finite + 1 : -1),
  };
}

/// Exact. A NaN stays a NaN of some kind.
HWY_INLINE Floats decode_floats(const Layout& from, Ints codes) {
  if (from.exponent_bits == 8) {
    const Ints magnitude = hn::ShiftRightSame(codes, from.padding_bits);
    return from_bits(hn::ShiftLeftSame(magnitude, 23 - from.fraction_bits));
  }
  const Fields fields = take_apart(from, codes);
  return fields.value(fields.exponent - ints(from.fraction_bits));
}

/// The scalar encode(), for every format but f64 and ue8m0. Integers only.
HWY_INLINE Ints encode_floats(const Layout& to, Floats x, Rounding rounding, Overflow overflow) {
  constexpr Layout f32 = layout(Format::f32);
  const Fields fields = take_apart(f32, bits_of(x));
  const Ints sign = fields.sign & ints(to.has_sign ? -1 : 0);
  const Mask negative = sign < ints(0);
  const Ints exponent = hn::Max(fields.exponent, ints(to.min_exponent()));
  const Ints shift = hn::Min(exponent - fields.exponent + ints(23 - to.fraction_bits), ints(30));
  const Ints rounded = hn::ShiftLeftSame(exponent - ints(to.min_exponent()), to.fraction_bits) +
                       shift_rounded(fields.significand, shift, negative, rounding);

  const auto max_finite = static_cast<int>(to.max_finite());
  Ints limit = ints(max_finite);
  if (overflow == Overflow::inf_or_nan && to.specials != Specials::none) {
    const Ints past = hn::IfThenElse(negative, ints(truncates(rounding, true) ? 0 : 1),
                                     ints(truncates(rounding, false) ? 0 : 1));
    limit += hn::IfThenElse(fields.special, ints(1), past);
  }
  const Ints magnitude = hn::Min(rounded, limit);
  const Ints all_ones = ints(static_cast<int>(to.all_ones()));
  Mask nan = hn::AndNot(fields.infinite, fields.special);
  if (to.specials == Specials::nan_only) {
    nan = hn::Or(nan, magnitude == all_ones);
  }
  const Ints code = magnitude | (hn::ShiftRightSame(sign, 31) & (all_ones + ints(1)));
  return hn::ShiftLeftSame(hn::IfThenElse(nan, all_ones, code), to.padding_bits);
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
