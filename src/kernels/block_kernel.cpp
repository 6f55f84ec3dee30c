// The block rule with a lane for each output column. docs/performance.md explains the method.
#include "kernels/block_kernel.hpp"

#include <cmath>

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/finish-inl.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

using Gaps = std::array<Lanes<std::uint8_t>, strip_width>;

/// Pass 1: for each output, the least sum of two gaps. That finds the largest product exponent with
/// four times as many lanes as the floats have.
void find_least_gaps(const PackedBlock& a, const PackedBlock& b, Extent extent, Gaps& out) {
  const hn::ScalableTag<std::uint8_t> d8;
  using Bytes = hn::Vec<decltype(d8)>;
  const auto* b_gaps = reinterpret_cast<const std::uint8_t*>(b.gaps);
  const Words* a_gaps = a.gaps;
  const std::size_t length = a.length;
  for (std::size_t j = 0; j < round_up(extent.cols, step); j += hn::Lanes(d8)) {
    for (std::size_t i = 0; i < extent.rows; i += ways) {
      Bytes least[ways];
      TCEMU_UNROLLED for (Bytes& x : least) { x = hn::Set(d8, zero_gap); }
      for (std::size_t k = 0; k < length; ++k) {
        const Bytes of_b = hn::Load(d8, b_gaps + k * strip_width + j);
        TCEMU_UNROLLED for (std::size_t r = 0; r < ways; ++r) {
#if HWY_TARGET == HWY_SCALAR
          const Bytes of_a = hn::Set(d8, static_cast<std::uint8_t>(a_gaps[k][i + r]));
#else
          const Bytes of_a = hn::BitCast(d8, hn::Set(du, a_gaps[k][i + r]));
#endif
          least[r] = hn::Min(least[r], hn::SaturatedAdd(of_a, of_b));
        }
      }
      TCEMU_UNROLLED for (std::size_t r = 0; r < ways; ++r) {
        hn::Store(least[r], d8, &out[i + r][j]);
      }
    }
  }
}

/// Pass 2, for one row and `step` columns at a time. Exponents carry f32's bias.
template <bool truncates_to_f32>
class BlockAdder {
 public:
  HWY_INLINE BlockAdder(const Plan& plan, const PackedBlock& a, const PackedBlock& b,
                        const Gaps& gaps)
      : plan_(plan),
        a_(a),
        b_(b),
        gaps_(gaps),
        c_factor_(static_cast<float>(std::uint64_t{1} << (plan.window + quick_offset))),
        sum_factor_(1 / c_factor_) {}

  /// For ordinary values. Returns false, with `c` untouched, on meeting anything else.
  HWY_INLINE bool add_quickly(std::size_t i, std::size_t j, float* c) const {
    Ints exponent[ways];
    Floats scale[ways];
    Ints sum[ways];
    Floats power[ways];
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      const Floats addend = load(c + v * lanes);
      const Ints top = top_exponent(i, j + v * lanes);
      exponent[v] = hn::Max(top - gap(i, j + v * lanes), exponent_without_products(plan_, addend));
      scale[v] = power_from_field(hn::Max(scale_field(top, exponent[v]), ints(0)));
      power[v] = power_from_field(exponent[v] + ints(quick_offset));
      const Floats inverse = from_bits(ints(2 * f32_bias << 23) - bits_of(power[v]));
      sum[v] = truncate(addend * inverse * floats(c_factor_));
    }
    if (any(largest_of(exponent) > ints(plan_.quick_max_exponent + f32_bias))) {
      return false;
    }

    add_terms(i, j, scale, sum);

    // Abs leaves -2^31 negative, which no signed comparison would catch.
    hn::Vec<hn::ScalableTag<std::uint32_t>> size[ways];
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      size[v] = hn::BitCast(du, hn::Abs(sum[v]));
    }
    const auto limit = hn::BitCast(du, ints(plan_.quick_max_sum));
    if (!hn::AllTrue(du, hn::Max(largest_of(size), limit) == limit)) {
      return false;
    }
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      const Floats result = rounded(sum[v], unit_of(exponent[v])) * floats(sum_factor_) * power[v];
      store(keep_bits(plan_, result), c + v * lanes);
    }
    return true;
  }

  /// For any values. Returns a bit for each lane that it cannot decide.
  HWY_NOINLINE std::uint64_t add_carefully(std::size_t i, std::size_t j, float* c) const {
    Ints unit[ways];
    Floats scale[ways];
    Floats aligned_c[ways];
    Ints sum[ways];
    Mask too_far[ways];
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      const Floats addend = load(c + v * lanes);
      const Ints top = top_exponent(i, j + v * lanes);
      const Ints least = gap(i, j + v * lanes);
      const Ints base = exponent_without_products(plan_, addend);
      const Ints exponent = hn::IfThenElse(least == ints(zero_gap), base,
                                           hn::Max(top - hn::Min(least, ints(far_gap)), base));
      too_far[v] = hn::And(least > ints(far_gap - 1), exponent > base);
      unit[v] = unit_of(exponent);
      scale[v] = power_from_field(clamp(scale_field(top, exponent), 0, 254));
      aligned_c[v] = times_power(addend, hn::Neg(unit[v]));
      sum[v] = truncate(aligned_c[v]);
    }

    add_terms(i, j, scale, sum);
    Floats plain[ways];
    add_in_floats(i, j, plain);

    std::uint64_t undecided = 0;
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      narrow(hn::MulAdd(plain[v], scale[v], aligned_c[v]), sum[v], unit[v]);
      const Floats addend = load(c + v * lanes);
      const Floats specials = plain[v] + addend;
      const Floats result = finish_carefully(plan_, rounded(sum[v], unit[v]), unit[v], specials);
      const Mask open = hn::AndNot(is_special(specials), too_far[v]);
      store(select(open, addend, result), c + v * lanes);
      std::array<std::uint8_t, 8> bits{};
      hn::StoreMaskBits(di, open, bits.data());
      undecided |= (std::uint64_t{bits[0]} | std::uint64_t{bits[1]} << 8) << (v * lanes);
    }
    return undecided;
  }

 private:
  template <class Vector>
  static HWY_INLINE Vector largest_of(const Vector (&x)[ways]) {
    return hn::Max(hn::Max(x[0], x[1]), hn::Max(x[2], x[3]));
  }

  /// The exponent that a product would have if both its gaps were zero.
  HWY_INLINE Ints top_exponent(std::size_t i, std::size_t j) const {
    return ints(a_.exponents[0][i] + f32_bias) + load(&b_.exponents[0][j]);
  }

  HWY_INLINE Ints gap(std::size_t i, std::size_t j) const {
    const hn::Rebind<std::uint8_t, hn::ScalableTag<std::int32_t>> bytes;
    return hn::PromoteTo(di, hn::LoadU(bytes, &gaps_[i][j]));
  }

  /// The exponent of the window's last bit, without bias.
  HWY_INLINE Ints unit_of(Ints exponent) const { return exponent - ints(plan_.window + f32_bias); }

  /// The power of two that takes a product of packed values to units of the window's last bit.
  /// Where it is too small for a float, every product lies below the window.
  HWY_INLINE Ints scale_field(Ints top, Ints exponent) const {
    return top - exponent + ints(plan_.window - 2 * packed_exponent + f32_bias);
  }

  /// The inner loop. Both multiplications are exact, and the conversion is the alignment.
  HWY_INLINE void add_terms(std::size_t i, std::size_t j, const Floats (&scale)[ways],
                            Ints (&sum)[ways]) const {
    for (std::size_t k = 0; k < a_.length; ++k) {
      const Floats x = floats(a_.values[k][i]);
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        sum[v] += truncate(x * load(&b_.values[k][j + v * lanes]) * scale[v]);
      }
    }
  }

  HWY_INLINE void add_in_floats(std::size_t i, std::size_t j, Floats (&sum)[ways]) const {
    TCEMU_UNROLLED for (Floats& x : sum) { x = floats(0); }
    for (std::size_t k = 0; k < a_.length; ++k) {
      const Floats x = floats(a_.values[k][i]);
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        sum[v] = hn::MulAdd(x, load(&b_.values[k][j + v * lanes]), sum[v]);
      }
    }
  }

  /// Brings a large sum below 2^30. It may have wrapped around: the estimate, which is good to
  /// 2^20, says how often. Of the 26 or more bits that remain the last is sticky, so rounding to 24
  /// is not affected.
  static HWY_INLINE void narrow(Floats estimate, Ints& sum, Ints& unit) {
    const Mask large = hn::RebindMask(di, hn::Abs(estimate) > floats(0x1.8p29F));
    const Floats turns = (estimate - hn::ConvertTo(df, sum)) * floats(0x1p-32F);
    const Ints wraps = truncate(turns + hn::CopySignToAbs(floats(0.5F), turns));
    const Ints sticky = hn::Min(sum & ints(15), ints(1));
    const Ints sixteenths = (hn::ShiftLeft<28>(wraps) + hn::ShiftRight<4>(sum)) | sticky;
    sum = hn::IfThenElse(large, sixteenths, sum);
    unit += hn::IfThenElseZero(large, ints(4));
  }

  /// The sum as a float, so rounded that nothing but keep_bits() is left to do.
  HWY_INLINE Floats rounded(Ints sum, Ints unit) const {
    const Floats truncated = hn::ConvertTo(df, sum);
    if constexpr (truncates_to_f32) {
      return truncated;
    }
    const Ints leading =
        hn::Max(exponent_field(truncated) - ints(f32_bias), ints(plan_.min_exponent) - unit);
    const Ints shift = clamp(leading - ints(plan_.kept), 0, 30);
    const Ints count = shift_rounded(hn::Abs(sum), shift, sum < ints(0), plan_.rounding);
    return hn::CopySignToAbs(hn::ConvertTo(df, count << shift), truncated);
  }

  // Copies, so that the compiler knows that storing a result does not change them.
  const Plan plan_;
  const PackedBlock a_;
  const PackedBlock b_;
  const Gaps& gaps_;
  const float c_factor_;
  const float sum_factor_;
};

template <bool truncates_to_f32>
bool add_all(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
             Extent extent, Undecided& undecided) {
  Gaps gaps;
  find_least_gaps(a, b, extent, gaps);

  // With tops this low, zero_gap puts a product's exponent below the floor without a further test,
  // and the scale cannot overflow.
  constexpr int quick_max_top = 64;
  const bool quick = plan.quick && !a.has_special && !b.has_special &&
                     a.spread + b.spread < far_gap && a.top + b.top <= quick_max_top;
  const BlockAdder<truncates_to_f32> adder(plan, a, b, gaps);
  bool decided = true;
  for (std::size_t j = 0; j < extent.cols; j += step) {
    for (std::size_t i = 0; i < extent.rows; ++i) {
      if (HWY_LIKELY(quick && adder.add_quickly(i, j, &sums[i][j]))) {
        continue;
      }
      const std::uint64_t open =
          BlockAdder<truncates_to_f32>(plan, a, b, gaps).add_carefully(i, j, &sums[i][j]);
      undecided[i] |= open << j;
      decided = decided && open == 0;
    }
  }
  return decided;
}

}  // namespace

bool add_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                  Extent extent, Undecided& undecided) {
  return plan.truncates_to_f32 ? add_all<true>(plan, a, b, sums, extent, undecided)
                               : add_all<false>(plan, a, b, sums, extent, undecided);
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

HWY_EXPORT(add_products);

bool add_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                  Extent extent, Undecided& undecided) {
  return HWY_DYNAMIC_DISPATCH(add_products)(plan, a, b, sums, extent, undecided);
}

}  // namespace tcemu::detail
#endif
