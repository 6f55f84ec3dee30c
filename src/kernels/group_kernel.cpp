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

/// Rows at a time: eight chains of multiply-adds hide their latency and fit AVX2's registers.
constexpr std::size_t pair = 2;

/// Sums a group's products. They have at most 20 bits in all, so plain floats are exact.
HWY_INLINE void sum_group(const PackedBlock& a, const PackedBlock& b, std::size_t group,
                          std::size_t i, std::size_t j, Floats (&out)[pair][ways]) {
  Floats sum[pair][ways];
  TCEMU_UNROLLED for (std::size_t n = 0; n < pair * ways; ++n) {
    sum[n / ways][n % ways] = floats(0);
  }
  for (std::size_t k = group * group_size; k < (group + 1) * group_size; ++k) {
    TCEMU_UNROLLED for (std::size_t n = 0; n < pair * ways; ++n) {
      const std::size_t r = n % pair;
      const std::size_t v = n / pair;
      sum[r][v] =
          hn::MulAdd(floats(a.values[k][i + r]), load(&b.values[k][j + v * lanes]), sum[r][v]);
    }
  }
  TCEMU_UNROLLED for (std::size_t n = 0; n < pair * ways; ++n) {
    out[n / ways][n % ways] = sum[n / ways][n % ways];
  }
}

/// An exact sum of whole numbers, as high * 2^24 + low. Four groups stay below 4 * 16 * (6
/// * 1.875)^2 = 8100 times 2^E, so with a window of 35 `high` stays below 2^24 and is exact in a
/// float.
class WideSum {
 public:
  HWY_INLINE WideSum() : high_(floats(0)), low_(ints(0)) {}

  /// Adds x * 2^24, truncated to a whole number.
  HWY_INLINE void add(Floats x) {
    const Floats whole = hn::Trunc(x);
    high_ += whole;
    low_ += truncate((x - whole) * floats(0x1p24F));
  }

  /// Rounded once, by the last addition.
  HWY_INLINE Floats value() const {
    const Floats high = high_ + hn::ConvertTo(df, hn::ShiftRight<24>(low_));
    return high * floats(0x1p24F) + hn::ConvertTo(df, low_ & ints(0xffffff));
  }

 private:
  Floats high_;
  Ints low_;
};

HWY_INLINE Floats add_to(const Plan& plan, const PackedBlock& a, const PackedBlock& b,
                         std::size_t i, std::size_t j, const Floats (&terms)[max_groups],
                         Floats c) {
  Ints exponents[max_groups];
  Ints exponent = exponent_without_products(plan, c) - ints(f32_bias);
  Floats specials = c;
  TCEMU_UNROLLED for (std::size_t g = 0; g < max_groups; ++g) {
    const Ints nonzero = ints(static_cast<int>(a.gaps[g][i])) & load(&b.gaps[g][j]);
    exponents[g] = hn::IfThenElse(nonzero == ints(0), ints(no_floor),
                                  ints(a.exponents[g][i]) + load(&b.exponents[g][j]));
    exponent = hn::Max(exponent, exponents[g]);
    specials += terms[g];
  }

  const Ints unit = exponent - ints(plan.window);
  const Ints shift = ints(-24) - unit;
  WideSum sum;
  sum.add(times_power(c, shift));
  TCEMU_UNROLLED for (std::size_t g = 0; g < max_groups; ++g) {
    sum.add(terms[g] * power_from_field(hn::Max(exponents[g] + shift + ints(f32_bias), ints(0))));
  }
  return finish_carefully(plan, sum.value(), unit, specials);
}

}  // namespace

// By value, so that the compiler knows that storing a result does not change them.
void add_groups(const Plan plan, const PackedBlock a, const PackedBlock b, Patch& sums,
                Extent extent) {
  for (std::size_t j = 0; j < extent.cols; j += step) {
    for (std::size_t i = 0; i < extent.rows; i += pair) {
      Floats terms[max_groups][pair][ways];
      for (std::size_t g = 0; g < max_groups; ++g) {
        sum_group(a, b, g, i, j, terms[g]);
      }
      for (std::size_t r = 0; r < pair; ++r) {
        for (std::size_t v = 0; v < ways; ++v) {
          const Floats own[] = {terms[0][r][v], terms[1][r][v], terms[2][r][v], terms[3][r][v]};
          float* c = &sums[i + r][j + v * lanes];
          store(add_to(plan, a, b, i + r, j + v * lanes, own, load(c)), c);
        }
      }
    }
  }
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

HWY_EXPORT(add_groups);

void add_groups(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                Extent extent) {
  HWY_DYNAMIC_DISPATCH(add_groups)(plan, a, b, sums, extent);
}

}  // namespace tcemu::detail
#endif
