// Exact sums of terms that are cut to whole numbers. Included once for each target.
#if defined(TCEMU_KERNELS_SUMS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TCEMU_KERNELS_SUMS_INL_HPP
#undef TCEMU_KERNELS_SUMS_INL_HPP
#else
#define TCEMU_KERNELS_SUMS_INL_HPP
#endif

#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

/// In 32 bits. The caller sees to it that it does not wrap around.
class WordSum {
 public:
  static constexpr int shift = 0;

  HWY_INLINE WordSum() : sum_(ints(0)) {}
  HWY_INLINE void add(Floats x) { sum_ += truncate(x); }
  HWY_INLINE Ints magnitude() const { return hn::Abs(sum_); }

  /// Rounded once, in the current mode; and what a rounding toward zero has left out of that.
  HWY_INLINE Floats value() const { return hn::ConvertTo(df, sum_); }
  HWY_INLINE Floats rest(Floats rounded) const {
    return hn::ConvertTo(df, sum_ - truncate(rounded));
  }

 private:
  Ints sum_;
};

/// As high * 2^24 + low, for up to 127 terms whose sum stays below 2^48.
class WideSum {
 public:
  static constexpr int shift = 24;

  HWY_INLINE WideSum() : high_(ints(0)), low_(ints(0)) {}

  /// Adds x * 2^shift.
  HWY_INLINE void add(Floats x) {
    const Ints whole = truncate(x);
    high_ += whole;
    low_ += truncate((x - hn::ConvertTo(df, whole)) * floats(0x1p24F));
  }

  HWY_INLINE Ints magnitude() const { return hn::Abs(high_); }
  HWY_INLINE Floats value() const { return high() + low(); }
  HWY_INLINE Floats rest(Floats rounded) const { return low() - (rounded - high()); }

 private:
  HWY_INLINE Floats high() const {
    return hn::ConvertTo(df, high_ + hn::ShiftRight<24>(low_)) * floats(0x1p24F);
  }
  HWY_INLINE Floats low() const { return hn::ConvertTo(df, low_ & ints(0xffffff)); }

  Ints high_;
  Ints low_;
};

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
