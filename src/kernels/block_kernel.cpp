// The block rule for values of any size, with a lane for each output column.
// docs/performance.md explains the method.
#include "kernels/block_kernel.hpp"

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/finish-inl.hpp"
#include "kernels/gaps-inl.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

/// What pass 2 reads. The functions below take one row and `step` columns at a time, and their
/// exponents carry f32's bias. They copy what they need into locals, so that the compiler knows
/// that storing a result does not change it.
struct Block {
  const Plan& plan;
  const PackedBlock& a;
  const PackedBlock& b;
  const Gaps& gaps;
};

/// Added to top - E, gives the field of the power of two that takes a product of packed values to
/// units of the window's last bit. Where that is too small for a float, so is every product.
constexpr int scale_offset(const Plan& plan) {
  return plan.window - 2 * packed_exponent + f32_bias;
}

/// The inner loop. Both multiplications are exact, and the conversion is the alignment.
template <std::size_t unroll>
HWY_INLINE void add_terms(const float* a, const float* b, std::size_t length,
                          const Floats (&scale)[ways], Ints (&sum)[ways]) {
  TCEMU_ROLLED for (std::size_t first = 0; first < length; first += unroll) {
    TCEMU_UNROLLED for (std::size_t n = 0; n < unroll * ways; ++n) {
      const std::size_t at = (first + n / ways) * strip_width;
      const std::size_t v = n % ways;
      sum[v] += truncate(floats(a[at]) * load(b + at + v * lanes) * scale[v]);
    }
  }
}

/// sum * 2^unit is rounded to D's precision by `rounding`; returns the new sum as an exact float.
HWY_INLINE Floats round_sum(const Plan& plan, Rounding rounding, Ints sum, Ints unit) {
  const Floats truncated = hn::ConvertTo(df, sum);
  const Ints leading =
      hn::Max(exponent_field(truncated) - ints(f32_bias), ints(plan.min_exponent) - unit);
  const Ints shift = clamp(leading - ints(plan.kept), 0, 30);
  const Ints count = shift_rounded(hn::Abs(sum), shift, sum < ints(0), rounding);
  return hn::CopySignToAbs(hn::ConvertTo(df, count << shift), truncated);
}

/// The path for finite values that are not too far apart. It keeps exponents in the place where a
/// float has them, so that they are powers of two as they stand. Its constants are vectors in
/// memory: made on the spot, as compilers prefer, they would cost as much as the arithmetic.
class QuickPath {
 public:
  /// Rows whose limits are checked at once, which keeps branches out of the way.
  static constexpr std::size_t rows_per_check = 8;

  HWY_INLINE QuickPath(const Block& block, std::size_t j)
      : block_(block),
        j_(j),
        exponent_mask_(ints(f32_infinity)),
        floor_(field_of(block.plan.floor)),
        c_floor_(field_of(block.plan.c_floor)),
        scale_offset_(field_step(scale_offset(block.plan))),
        power_offset_(field_step(quick_offset)),
        inverse_offset_(field_step(2 * f32_bias - quick_offset)),
        c_factor_(from_bits(field_of(quick_offset + block.plan.window))),
        sum_factor_(from_bits(field_of(-quick_offset - block.plan.window - block.plan.c_shift))),
        kept_mask_(ints(-(1 << (23 - block.plan.kept)))) {
    for (std::size_t i = 0; i < strip_width; i += lanes) {
      store(hn::ShiftLeft<23>(load(&block.a.exponents[0][i]) + ints(f32_bias + block.plan.c_shift)),
            &a_tops_[i]);
    }
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      b_tops_[v] = hn::ShiftLeft<23>(load(&block.b.exponents[0][j + v * lanes]));
    }
  }

  /// Returns false, with `sums` as they were, on meeting a value outside the plan's quick limits.
  template <std::size_t unroll, bool truncates_to_f32>
  HWY_NOINLINE bool add(std::size_t first, std::size_t rows, Patch& sums) const {
    const Plan plan = block_.plan;
    const std::size_t count = block_.a.length;
    const float* a = &block_.a.values[0][first];
    const float* b = &block_.b.values[0][j_];
    const std::uint32_t* gaps = &block_.gaps[first][j_ / ways];
    const std::int32_t* a_tops = &a_tops_[first];
    float* out = &sums[first][j_];
    Floats before[rows_per_check][ways];
    Ints highest = ints(0);
    auto widest = hn::Zero(du);  // Unsigned, because Abs leaves -2^31 negative.

    for (std::size_t r = 0; r < rows; ++r, out += strip_width, gaps += gap_words) {
      Ints exponent[ways];
      Floats scale[ways];
      Ints sum[ways];
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        const Floats c = before[r][v] = load(out + v * lanes);
        const Ints top = ints(a_tops[r]) + b_tops_[v];
        const Ints base = hn::IfThenElse(hn::RebindMask(di, c == floats(0)), floor_,
                                         hn::Max(bits_of(c) & exponent_mask_, c_floor_));
        exponent[v] = hn::Max(top - hn::ShiftLeft<23>(gaps_of_vector(load(gaps), v)), base);
        highest = hn::Max(highest, exponent[v]);
        scale[v] = from_bits(hn::Max(top - exponent[v] + scale_offset_, ints(0)));
        sum[v] = truncate(c * from_bits(inverse_offset_ - exponent[v]) * c_factor_);
      }
      for (std::size_t k = 0; k < count; k += quick_run) {
        add_terms<unroll>(a + r + k * strip_width, b + k * strip_width,
                          smaller(count - k, quick_run), scale, sum);
        TCEMU_UNROLLED for (const Ints& x : sum) {
          widest = hn::Max(widest, hn::BitCast(du, hn::Abs(x)));
        }
      }
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        Floats x = hn::ConvertTo(df, sum[v]);
        if constexpr (!truncates_to_f32) {
          x = round_sum(
              plan, plan.rounding, sum[v],
              hn::ShiftRight<23>(exponent[v]) - ints(f32_bias + plan.window + plan.c_shift));
        }
        x = x * sum_factor_ * from_bits(exponent[v] + power_offset_);
        store(from_bits(bits_of(x) & kept_mask_) + floats(0), out + v * lanes);
      }
    }

    const auto max_sum = hn::BitCast(du, ints(quick_max_sum));
    if (HWY_LIKELY(hn::AllTrue(du, hn::Max(widest, max_sum) == max_sum) &&
                   !any(highest > field_of(plan.quick_max_exponent)))) {
      return true;
    }
    for (std::size_t n = 0; n < rows * ways; ++n) {
      store(before[n / ways][n % ways], &sums[first + n / ways][j_ + n % ways * lanes]);
    }
    return false;
  }

 private:
  const Block& block_;
  std::size_t j_;
  Ints exponent_mask_;
  Ints floor_;
  Ints c_floor_;
  Ints scale_offset_;
  Ints power_offset_;
  Ints inverse_offset_;
  Floats c_factor_;
  Floats sum_factor_;
  Ints kept_mask_;
  Ints b_tops_[ways];
  Lanes<std::int32_t> a_tops_;
};

template <bool truncates_to_f32>
auto choose_quick_add(std::size_t length) {
  return length % 4 == 0 ? &QuickPath::add<4, truncates_to_f32>
                         : &QuickPath::add<1, truncates_to_f32>;
}

/// Brings a large sum below 2^30. It may have wrapped around: the estimate, which is good to 2^20,
/// says how often. Of the 26 or more bits that remain the last is sticky, so rounding to 24 is not
/// affected.
HWY_INLINE void narrow(Floats estimate, Ints& sum, Ints& unit) {
  const Mask large = hn::RebindMask(di, hn::Abs(estimate) > floats(0x1.8p29F));
  const Floats turns = (estimate - hn::ConvertTo(df, sum)) * floats(0x1p-32F);
  const Ints wraps = truncate(turns + hn::CopySignToAbs(floats(0.5F), turns));
  const Ints sticky = hn::Min(sum & ints(15), ints(1));
  const Ints sixteenths = (hn::ShiftLeft<28>(wraps) + hn::ShiftRight<4>(sum)) | sticky;
  sum = hn::IfThenElse(large, sixteenths, sum);
  unit += hn::IfThenElseZero(large, ints(4));
}

/// The path for any values. Returns a bit for each lane that it cannot decide. If `paired`, each
/// output has its own lane of A.
template <bool paired>
HWY_NOINLINE std::uint64_t add_carefully(const Block& block, std::size_t i, std::size_t j,
                                         float* sums) {
  const Plan plan = block.plan;
  Ints unit[ways];
  Floats scale[ways];
  Floats aligned_c[ways];
  Ints sum[ways];
  Mask too_far[ways];
  TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
    const Floats c = load(sums + v * lanes);
    const Ints of_a =
        paired ? load(&block.a.exponents[0][j + v * lanes]) : ints(block.a.exponents[0][i]);
    const Ints top =
        of_a + ints(f32_bias + plan.c_shift) + load(&block.b.exponents[0][j + v * lanes]);
    const Ints gap = gaps_of_vector(load(&block.gaps[i][j / ways]), v);
    const Ints base = exponent_without_products(plan, c);
    const Ints exponent = hn::IfThenElse(gap == ints(zero_gap), base,
                                         hn::Max(top - hn::Min(gap, ints(far_gap)), base));
    too_far[v] = hn::And(gap > ints(far_gap - 1), exponent > base);
    unit[v] = exponent - ints(plan.window + f32_bias);
    scale[v] = power_from_field(clamp(top - exponent + ints(scale_offset(plan)), 0, 254));
    aligned_c[v] = times_power(c, hn::Neg(unit[v]));
    sum[v] = truncate(aligned_c[v]);
    unit[v] -= ints(plan.c_shift);
  }

  Floats plain[] = {floats(0), floats(0), floats(0), floats(0)};
  for (std::size_t k = 0; k < block.a.length; ++k) {
    TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
      const Floats of_a =
          paired ? load(&block.a.values[k][j + v * lanes]) : floats(block.a.values[k][i]);
      const Floats product = of_a * load(&block.b.values[k][j + v * lanes]);
      sum[v] += truncate(product * scale[v]);
      plain[v] += product;
    }
  }

  std::uint64_t undecided = 0;
  TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
    narrow(hn::MulAdd(plain[v], scale[v], aligned_c[v]), sum[v], unit[v]);
    const Floats rounded = plan.truncates_to_f32 ? hn::ConvertTo(df, sum[v])
                                                 : round_sum(plan, plan.rounding, sum[v], unit[v]);
    const Floats c = load(sums + v * lanes);
    const Floats specials = plain[v] + c;
    const Mask open = hn::AndNot(is_special(specials), too_far[v]);
    store(select(open, c, finish_carefully(plan, rounded, unit[v], specials)), sums + v * lanes);
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(di, open, bits.data());
    undecided |= (std::uint64_t{bits[0]} | std::uint64_t{bits[1]} << 8) << (v * lanes);
  }
  return undecided;
}

}  // namespace

bool add_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                  Extent extent, Undecided& undecided) {
  Gaps gaps;
  find_least_gaps(a, b, extent, zero_gap, gaps);
  const Block block{plan, a, b, gaps};

  // With tops this low, zero_gap puts a product's exponent below the floor without a further test,
  // and the scale cannot overflow. The least top keeps shifted exponents within 32 bits.
  constexpr int quick_max_top = 64;
  const bool quick =
      plan.quick && !a.has_special && !b.has_special && a.spread + b.spread < far_gap &&
      a.top + b.top + plan.c_shift <= quick_max_top && a.least_top + b.least_top >= -f32_bias;
  const auto add_quickly =
      plan.truncates_to_f32 ? choose_quick_add<true>(a.length) : choose_quick_add<false>(a.length);
  bool decided = true;
  for (std::size_t j = 0; j < extent.cols; j += step) {
    const QuickPath path(block, j);
    for (std::size_t first = 0; first < extent.rows; first += QuickPath::rows_per_check) {
      const std::size_t rows = smaller(QuickPath::rows_per_check, extent.rows - first);
      if (HWY_LIKELY(quick && (path.*add_quickly)(first, rows, sums))) {
        continue;
      }
      for (std::size_t i = first; i < first + rows; ++i) {
        const std::uint64_t open = add_carefully<false>(block, i, j, &sums[i][j]);
        undecided[i] |= open << j;
        decided = decided && open == 0;
      }
    }
  }
  return decided;
}

bool add_paired_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                         Extent extent, Undecided& undecided) {
  Gaps gaps;
  for (std::size_t j = 0; j < extent.cols; j += step) {
    Ints least = repeated(zero_gap * every_byte);
    for (std::size_t at = j / ways; at < a.length * gap_words; at += gap_words) {
      least = least_sum(least, load(a.gaps->data() + at), load(b.gaps->data() + at));
    }
    store(least, &gaps[0][j / ways]);
    undecided[0] |= add_carefully<true>({plan, a, b, gaps}, 0, j, &sums[0][j]) << j;
  }
  return undecided[0] == 0;
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

bool add_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                  Extent extent, Undecided& undecided) {
  return TCEMU_DISPATCH(add_products)(plan, a, b, sums, extent, undecided);
}

bool add_paired_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                         Extent extent, Undecided& undecided) {
  return TCEMU_DISPATCH(add_paired_products)(plan, a, b, sums, extent, undecided);
}

}  // namespace tcemu::detail
#endif
