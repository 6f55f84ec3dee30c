// The grouped rule of block-scaled FP4, with a lane for each output column.
#include "kernels/block_kernel.hpp"
#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/group_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/finish-inl.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

/// Rows at a time: as many chains of multiply-adds as fit the registers.
constexpr std::size_t height = vector_registers / 8;
using Sums = Floats[height][ways];

/// Adds up the products from `first` to `end`. The caller knows that floats hold them exactly.
HWY_INLINE void sum_products(const PackedBlock& a, const PackedBlock& b, std::size_t first,
                             std::size_t end, std::size_t i, std::size_t j, Sums& out) {
  Sums sum;
  TCEMU_UNROLLED for (std::size_t n = 0; n < height * ways; ++n) {
    sum[n / ways][n % ways] = floats(0);
  }
  TCEMU_ROLLED for (std::size_t k = first; k < end; ++k) {
    TCEMU_UNROLLED for (std::size_t n = 0; n < height * ways; ++n) {
      const std::size_t r = n / ways;
      const std::size_t v = n % ways;
      sum[r][v] =
          hn::MulAdd(floats(a.values[k][i + r]), load(&b.values[k][j + v * lanes]), sum[r][v]);
    }
  }
  TCEMU_UNROLLED for (std::size_t n = 0; n < height * ways; ++n) {
    out[n / ways][n % ways] = sum[n / ways][n % ways];
  }
}

/// The window is so wide that it seldom cuts anything, and then a block is its exact sum, rounded
/// once. If the products also add up exactly in floats, that is one ordinary addition to c.
class QuickPath {
 public:
  HWY_INLINE QuickPath(const Plan& plan, const PackedBlock& a, const PackedBlock& b) {
    const int last_place = a.least_top + b.least_top - plan.product_bits;
    const int unit = larger(a.top + b.top, plan.c_floor) - plan.window;
    // By Cauchy and Schwarz, no partial sum has more than half the bits of both spreads together.
    possible_ = a.spread + b.spread <= 48 && unit <= last_place && plan.window >= 23 &&
                !a.has_special && !b.has_special && larger(a.top, b.top) <= max_folded_exponent &&
                smaller(a.least_top, b.least_top) >= -max_folded_exponent;
    if (possible_) {
      unit_ = std::ldexp(1.0F, unit);
      c_limit_ = std::ldexp(1.0F, last_place + plan.window + 1);
    }
  }

  /// Returns false, with `sums` untouched, if any c has bits below the window, or is so large that
  /// the products have.
  HWY_INLINE bool add(const Plan& plan, const PackedBlock& a, const PackedBlock& b, std::size_t i,
                      std::size_t j, Patch& sums) const {
    if (!possible_) {
      return false;
    }
    Ints lost = ints(0);
    Ints highest = ints(0);
    TCEMU_UNROLLED for (std::size_t n = 0; n < height * ways; ++n) {
      const Floats c = load(&sums[i + n / ways][j + n % ways * lanes]);
      lost |= bits_of(c) ^ bits_of(hn::Trunc(c * floats(1 / unit_)) * floats(unit_));
      highest = hn::Max(highest, bits_of(hn::Abs(c)));
    }
    if (!hn::AllTrue(di, hn::And(lost == ints(0), highest < bits_of(floats(c_limit_))))) {
      return false;
    }
    Sums products;
    sum_products(a, b, 0, max_groups * group_size, i, j, products);
    TCEMU_UNROLLED for (std::size_t n = 0; n < height * ways; ++n) {
      float* c = &sums[i + n / ways][j + n % ways * lanes];
      store(keep_bits(plan, products[n / ways][n % ways] + load(c)), c);
    }
    return true;
  }

 private:
  bool possible_;
  float unit_ = 1;
  float c_limit_ = 0;
};

/// An exact sum below 2^48 of terms that are cut to whole numbers, as high * 2^24 + low.
class WideSum {
 public:
  HWY_INLINE WideSum() : high_(ints(0)), low_(ints(0)) {}

  /// Adds x * 2^24.
  HWY_INLINE void add(Floats x) {
    const Ints whole = truncate(x);
    high_ += whole;
    low_ += truncate((x - hn::ConvertTo(df, whole)) * floats(0x1p24F));
  }

  /// Rounded once.
  HWY_INLINE Floats value() const {
    return hn::ConvertTo(df, high_ + hn::ShiftRight<24>(low_)) * floats(0x1p24F) +
           hn::ConvertTo(df, low_ & ints(0xffffff));
  }

 private:
  Ints high_;
  Ints low_;
};

/// Four groups stay below 4 * 16 * (6 * 1.875)^2 = 8100 times 2^E, so with a window of 35 their sum
/// fits a WideSum.
HWY_INLINE Floats add_to(const Plan& plan, const PackedBlock& a, const PackedBlock& b,
                         std::size_t i, std::size_t j, const Floats (&terms)[max_groups],
                         Floats c) {
  Ints exponent = exponent_without_products(plan, c) - ints(f32_bias);
  Floats specials = c;
  const auto both = [&](std::size_t row)
                        HWY_ATTR { return ints(a.exponents[row][i]) + load(&b.exponents[row][j]); };
  TCEMU_UNROLLED for (std::size_t g = 0; g < max_groups; ++g) {
    const Ints nonzero = hn::BitCast(di, hn::Set(du, a.gaps[g][i])) & load(&b.gaps[g][j]);
    exponent = hn::IfThenElse(nonzero == ints(0), exponent, hn::Max(exponent, both(g)));
    specials += terms[g];
  }

  const Ints unit = exponent - ints(plan.window);
  const Ints shift = ints(-24) - unit;
  WideSum sum;
  sum.add(times_power(c, shift));
  TCEMU_UNROLLED for (std::size_t g = 0; g < max_groups; ++g) {
    sum.add(terms[g] *
            power_from_field(clamp(both(max_groups + g) + shift + ints(f32_bias), 0, 254)));
  }
  return finish_carefully(plan, sum.value(), unit, specials);
}

/// For any values. One group's products have at most 20 bits in all, so their sum is exact. The
/// arguments are copies, so that the compiler knows that storing a result does not change them.
HWY_NOINLINE void add_carefully(Plan plan, PackedBlock a, PackedBlock b, std::size_t i,
                                std::size_t j, Patch& sums) {
  Sums terms[max_groups];
  for (std::size_t g = 0; g < max_groups; ++g) {
    sum_products(a, b, g * group_size, (g + 1) * group_size, i, j, terms[g]);
  }
  for (std::size_t r = 0; r < height; ++r) {
    for (std::size_t v = 0; v < ways; ++v) {
      const Floats own[] = {terms[0][r][v], terms[1][r][v], terms[2][r][v], terms[3][r][v]};
      float* c = &sums[i + r][j + v * lanes];
      store(add_to(plan, a, b, i + r, j + v * lanes, own, load(c)), c);
    }
  }
}

}  // namespace

void add_groups(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                Extent extent) {
  const QuickPath quick(plan, a, b);
  for (std::size_t j = 0; j < extent.cols; j += step) {
    for (std::size_t i = 0; i < extent.rows; i += height) {
      if (!quick.add(plan, a, b, i, j, sums)) {
        add_carefully(plan, a, b, i, j, sums);
      }
    }
  }
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

void add_groups(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                Extent extent) {
  TCEMU_DISPATCH(add_groups)(plan, a, b, sums, extent);
}

}  // namespace tcemu::detail
#endif
