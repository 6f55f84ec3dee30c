// A patch's accumulators during a run of ordinary blocks. Included once for each target.
#if defined(TCEMU_KERNELS_RUN_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TCEMU_KERNELS_RUN_INL_HPP
#undef TCEMU_KERNELS_RUN_INL_HPP
#else
#define TCEMU_KERNELS_RUN_INL_HPP
#endif

#include "kernels/gaps-inl.hpp"
#include "kernels/plan.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

/// Products of packed values are 2^lift too large, and during a run so are the accumulators.
inline constexpr int lift = 2 * (packed_exponent - ordinary_top);

class OrdinaryRun {
 public:
  HWY_INLINE OrdinaryRun(const Plan& how, Extent in_use)
      : plan(how),
        extent(in_use),
        padded_{extent.rows == 1 && !is_slim() && plan.ordinary.adder == Adder::integers
                    ? 1
                    : round_up(extent.rows, tallest),
                packed_width(extent.cols)},
        top_fields_(repeated((f32_bias + 2 * packed_exponent) * every_byte)),
        c_floor_(field_of(plan.min_exponent + lift)) {}

  /// With one vector of columns, rows take the place of the other vectors.
  HWY_INLINE bool is_slim() const { return extent.cols <= lanes; }

  /// Returns false if some c is not of ordinary size.
  HWY_INLINE bool enter(const Patch& from) {
    const Floats factor = from_bits(field_of(lift - plan.c_shift));
    const Extent used = extent;
    Ints highest = ints(0);
    auto lowest = hn::Set(du, UINT32_MAX);  // Less one, so that zero counts as the largest.
    for_each_vector(padded_, [&](std::size_t i, std::size_t j) HWY_ATTR {
      Floats c = i < used.rows && j < used.cols ? load(&from[i][j]) : floats(0);
      if (j < used.cols && j + lanes > used.cols) {
        c = hn::IfThenElseZero(hn::FirstN(df, used.cols - j), c);
      }
      highest = hn::Max(highest, bits_of(hn::Abs(c)));
      lowest = hn::Min(lowest, hn::BitCast(du, bits_of(hn::Abs(c))) - hn::Set(du, 1));
      store(c * factor, &sums[i][j]);
    });
    const auto least = hn::BitCast(du, field_of(least_c_exponent));
    const int greatest = plan.ordinary.adder == Adder::floats ? greatest_c_exponent_with_offset
                                                              : greatest_c_exponent;
    return !any(highest > field_of(greatest)) && hn::AllTrue(du, hn::Min(lowest, least) == least);
  }

  /// Pass 1, for exponent().
  HWY_INLINE void start_block(const PackedBlock& a, const PackedBlock& b) {
    find_least_gaps(a, b, padded_, 2 * ordinary_top - plan.ordinary.floor, gaps_);
  }

  /// 2^E, for vector v of the columns from j. Only if the ending `rounds` can c be subnormal in its
  /// format.
  HWY_INLINE Ints exponent(Floats c, std::size_t i, std::size_t j, std::size_t v,
                           bool rounds) const {
    const Ints fields = top_fields_ - load(&gaps_[i][j / ways]);
    const Ints placed = v == 0   ? hn::ShiftLeft<23>(fields)
                        : v == 1 ? hn::ShiftLeft<15>(fields)
                        : v == 2 ? hn::ShiftLeft<7>(fields)
                                 : hn::ShiftRight<1>(fields);
    Ints of_c = bits_of(c) & ints(f32_infinity);
    if (rounds) {
      of_c = hn::IfThenElseZero(of_c > ints(0), hn::Max(of_c, c_floor_));
    }
    return hn::Max(placed & ints(f32_infinity), of_c);
  }

  HWY_INLINE void leave(Patch& to) const {
    for_each_vector(extent, [&](std::size_t i, std::size_t j) HWY_ATTR {
      const Floats x = load(&sums[i][j]) * from_bits(field_of(-lift));
      store(hn::IfThenZeroElse(x == floats(0), x), &to[i][j]);
    });
  }

  const Plan& plan;
  const Extent extent;
  Patch sums;

 private:
  /// A nonzero c must have an exponent between these. Then, even after scale-input-d, every result
  /// is a multiple of 2^-126, and stays finite when lifted.
  static constexpr int least_c_exponent = -88;
  static constexpr int greatest_c_exponent = 64;
  static constexpr int greatest_c_exponent_with_offset = 40;

  Extent padded_;
  Ints top_fields_;
  Ints c_floor_;
  Gaps gaps_;
};

/// Takes a block's sums, as floats or doubles, to D's precision.
template <class T>
class Rounder {
  using Values = hn::Vec<hn::ScalableTag<T>>;

 public:
  HWY_INLINE explicit Rounder(const Plan& plan)
      : kept_mask_(pattern(~Word{0} << (fraction_bits - plan.kept))),
        least_(power(plan.min_exponent + lift)),
        too_high_(power(smaller(plan.max_exponent + lift, 127))),
        to_last_place_(power(-plan.kept)),
        to_scale_(pattern(static_cast<Word>(2 * bias + plan.kept) << fraction_bits)),
        highest_(least_) {}

  /// x is exact, or rounded to odd.
  HWY_INLINE Values finish(Values x, Ending ending) {
    if (!ending.rounds) {
      return ending.cuts ? hn::And(x, kept_mask_) : x;
    }
    const Values leading = hn::Max(hn::And(x, power(bias + 1)), least_);
    highest_ = hn::Max(highest_, leading);
    const Values scale =
        hn::BitCast(d, hn::BitCast(words, to_scale_) - hn::BitCast(words, leading));
    return round_to_whole(x * scale, ending.rounding) * (leading * to_last_place_);
  }

  HWY_INLINE bool may_have_overflowed() const { return !hn::AllTrue(d, highest_ < too_high_); }

 private:
  using Word = hwy::MakeUnsigned<T>;
  static constexpr hn::ScalableTag<T> d{};
  static constexpr hn::ScalableTag<Word> words{};
  static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;

  static HWY_INLINE Values pattern(Word bits) { return hn::BitCast(d, hn::Set(words, bits)); }
  static HWY_INLINE Values power(int n) {
    return pattern(static_cast<Word>(n + bias) << fraction_bits);
  }

  static HWY_INLINE Values round_to_whole(Values x, Rounding rounding) {
    switch (rounding) {
      case Rounding::nearest_even: return hn::Round(x);
      case Rounding::toward_zero: return hn::Trunc(x);
      case Rounding::up: return hn::Ceil(x);
      case Rounding::down: return hn::Floor(x);
      default: return hn::CopySignToAbs(hn::Trunc(hn::Abs(x) + power(-1)), x);
    }
  }

  Values kept_mask_;
  Values least_;
  Values too_high_;
  Values to_last_place_;
  Values to_scale_;
  Values highest_;
};

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
