// The start and the end of a block, which the kernels share. Included once for each target.
#if defined(TCEMU_KERNELS_FINISH_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TCEMU_KERNELS_FINISH_INL_HPP
#undef TCEMU_KERNELS_FINISH_INL_HPP
#else
#define TCEMU_KERNELS_FINISH_INL_HPP
#endif

#include "kernels/plan.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

/// The block's exponent if there were no products, with f32's bias.
HWY_INLINE Ints exponent_without_products(const Plan& plan, Floats c) {
  const Mask zero = hn::RebindMask(di, c == floats(0));
  return hn::IfThenElse(zero, ints(plan.floor + f32_bias),
                        hn::Max(exponent_field(c), ints(plan.c_floor + f32_bias)));
}

/// Drops the fraction bits beyond `kept`. Adding +0 turns a negative underflow into +0.
HWY_INLINE Floats keep_bits(const Plan& plan, Floats x) {
  return from_bits(bits_of(x) & ints(-(1 << (23 - plan.kept)))) + floats(0);
}

/// sum * 2^unit for any unit, with overflow to Inf. `specials` is a plain float sum of c and the
/// products: if it is Inf or NaN, it is the result. Rounding toward zero never makes it one.
HWY_INLINE Floats finish_carefully(const Plan& plan, Floats sum, Ints unit, Floats specials) {
  const Ints field = exponent_field(sum);
  const Mask overflow = hn::And(field > ints(0), field + unit > ints(plan.max_exponent + f32_bias));
  const Floats infinity = hn::CopySignToAbs(from_bits(ints(f32_infinity)), sum);
  const Floats result = select(overflow, infinity, keep_bits(plan, times_power(sum, unit)));
  return select(is_special(specials), specials, result);
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
