// The block rule for values of ordinary size. Their range is known before a run of blocks starts,
// so hardly anything is checked within it. docs/performance.md explains the method.
#include "kernels/block_kernel.hpp"
#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ordinary_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gaps-inl.hpp"
#include "kernels/simd-inl.hpp"
#include "kernels/sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

/// Products of packed values are 2^lift too large, and during a run so are the accumulators.
constexpr int lift = 2 * (packed_exponent - ordinary_top);

/// A nonzero c must have an exponent between these. Then, even after scale-input-d, every result is
/// a multiple of 2^-126, and stays finite when lifted.
constexpr int least_c_exponent = -88;
constexpr int greatest_c_exponent = 64;
constexpr int greatest_c_exponent_with_offset = 40;

HWY_INLINE Ints field_of(int exponent) { return ints((exponent + f32_bias) * (1 << 23)); }
HWY_INLINE Ints field_step(int change) { return ints(change * (1 << 23)); }
HWY_INLINE Ints exponent_bits(Floats x) { return bits_of(x) & ints(f32_infinity); }

/// 1 / x, for a power of two.
HWY_INLINE Floats reciprocal(Ints x) { return from_bits(field_step(2 * f32_bias) - x); }

HWY_INLINE Floats round_to_whole(Floats x, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest_even: return hn::Round(x);
    case Rounding::toward_zero: return hn::Trunc(x);
    case Rounding::up: return hn::Ceil(x);
    case Rounding::down: return hn::Floor(x);
    default: return hn::CopySignToAbs(hn::Trunc(hn::Abs(x) + floats(0.5F)), x);
  }
}

/// Blocks on lifted accumulators. Outputs are taken `height` rows by `width` vectors at a time, and
/// exponents stay in the place where a float has them. The constants are vectors in memory: made on
/// the spot, as compilers prefer, they would cost as much as the arithmetic.
class BlockRun {
 public:
  HWY_INLINE BlockRun(const Plan& plan, Extent extent)
      : plan_(plan),
        extent_(extent),
        slim_(extent.cols <= lanes),
        padded_{extent.rows == 1 && !slim_ && !plan.ordinary.short_window
                    ? 1
                    : round_up(extent.rows, tallest),
                packed_width(extent.cols)},
        top_fields_(repeated((f32_bias + 2 * packed_exponent) * every_byte)),
        c_floor_(field_of(plan.min_exponent + lift)),
        to_scale_(repeated(static_cast<std::uint32_t>(plan.window + 2 * f32_bias -
                                                      (plan.ordinary.wide ? WideSum::shift : 0))
                           << 23)),
        to_unit_(field_step(plan.window)),
        to_offset_(field_step(23 - plan.window) + ints(1 << 22)),
        kept_step_(field_step(plan.kept)),
        kept_mask_(ints(-(1 << (23 - plan.kept)))),
        widest_(ints(0)),
        highest_(ints(0)) {}

  /// Returns false if some c is not of ordinary size.
  HWY_INLINE bool enter(const Patch& from) {
    const Floats factor = from_bits(field_of(lift - plan_.c_shift));
    Ints highest = ints(0);
    auto lowest = hn::Set(du, UINT32_MAX);  // Less one, so that zero counts as the largest.
    for (std::size_t j = 0; j < padded_.cols; j += lanes) {
      const auto in_use = hn::FirstN(df, extent_.cols - smaller(j, extent_.cols));
      for (std::size_t i = 0; i < padded_.rows; ++i) {
        const Floats c =
            i < extent_.rows ? hn::IfThenElseZero(in_use, load(&from[i][j])) : floats(0);
        highest = hn::Max(highest, bits_of(hn::Abs(c)));
        lowest = hn::Min(lowest, hn::BitCast(du, bits_of(hn::Abs(c))) - hn::Set(du, 1));
        store(c * factor, &sums_[i][j]);
      }
    }
    const auto least = hn::BitCast(du, field_of(least_c_exponent));
    const int greatest =
        plan_.ordinary.short_window ? greatest_c_exponent_with_offset : greatest_c_exponent;
    return !any(highest > field_of(greatest)) && hn::AllTrue(du, hn::Min(lowest, least) == least);
  }

  HWY_INLINE void add(const PackedBlock& a, const PackedBlock& b) {
    find_least_gaps(a, b, padded_, 2 * ordinary_top - plan_.ordinary.floor, gaps_);
    if (plan_.ordinary.short_window) {
      slim_ ? add_in_floats<tallest, 1>(a, b) : add_in_floats<tallest / ways, ways>(a, b);
    } else if (plan_.ordinary.wide) {
      slim_ ? add_in_integers<WideSum, ways, 1, 1>(a, b)
            : add_in_integers<WideSum, 1, ways, 1>(a, b);
    } else if (a.length % 4 != 0) {
      slim_ ? add_in_integers<WordSum, ways, 1, 1>(a, b)
            : add_in_integers<WordSum, 1, ways, 1>(a, b);
    } else {
      slim_ ? add_in_integers<WordSum, ways, 1, 4>(a, b)
            : add_in_integers<WordSum, 1, ways, 4>(a, b);
    }
  }

  /// Returns false, with `to` as it was, if a sum may have wrapped around or a result overflowed.
  HWY_INLINE bool leave(Patch& to) const {
    const Ints too_high = field_of(smaller(plan_.max_exponent + lift, 127));
    if (!hn::AllTrue(di, (widest_ & ints(~quick_max_sum)) == ints(0)) ||
        any(highest_ > too_high - ints(1))) {
      return false;
    }
    for_each_vector(extent_, [&](std::size_t i, std::size_t j) HWY_ATTR {
      const Floats x = load(&sums_[i][j]) * from_bits(field_of(-lift));
      store(hn::IfThenZeroElse(x == floats(0), x), &to[i][j]);
    });
    return true;
  }

 private:
  /// 2^E, for vector v of the columns from j.
  HWY_INLINE Ints exponent(Floats c, std::size_t i, std::size_t j, std::size_t v,
                           bool rounds) const {
    const Ints fields = top_fields_ - load(&gaps_[i][j / ways]);
    const Ints placed = v == 0   ? hn::ShiftLeft<23>(fields)
                        : v == 1 ? hn::ShiftLeft<15>(fields)
                        : v == 2 ? hn::ShiftLeft<7>(fields)
                                 : hn::ShiftRight<1>(fields);
    Ints of_c = exponent_bits(c);
    if (rounds) {  // Only then can c be subnormal in its format.
      of_c = hn::IfThenZeroElse(of_c == ints(0), hn::Max(of_c, c_floor_));
    }
    return hn::Max(placed & ints(f32_infinity), of_c);
  }

  /// x is exact, or rounded to odd.
  HWY_INLINE Floats rounded(Floats x, Ints& highest) const {
    const Ints leading = hn::Max(exponent_bits(x), c_floor_);
    highest = hn::Max(highest, leading);
    const Ints last_place = leading - kept_step_;
    return round_to_whole(x * reciprocal(last_place), plan_.rounding) * from_bits(last_place);
  }

  /// Four operations a product: two exact multiplications, the conversion that aligns, and a sum.
  template <class Sum, std::size_t height, std::size_t width, std::size_t unroll>
  HWY_NOINLINE void add_in_integers(const PackedBlock& a, const PackedBlock& b) {
    constexpr std::size_t count = height * width;
    const std::size_t length = a.length;
    const std::size_t checked_every = plan_.ordinary.checked_every;
    const std::size_t stretch = checked_every != 0 ? checked_every : length;
    const bool rounds = plan_.ordinary.rounds;
    const bool cuts = plan_.kept < 23;
    const bool ties_away = plan_.rounding == Rounding::ties_away;
    const float* a_values = a.values->data();
    const float* b_values = b.values->data();
    const Extent extent = extent_;
    Ints widest = widest_;
    Ints highest = highest_;

    for (std::size_t j = 0; j < extent.cols; j += width * lanes) {
      for (std::size_t i = 0; i < extent.rows; i += height) {
        Ints power[count];
        Floats scale[count];
        Sum sum[count];
        TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
          const Floats c = load(&sums_[i + n / width][j + n % width * lanes]);
          power[n] = exponent(c, i + n / width, j, n % width, rounds);
          scale[n] = hn::BitCast(df, hn::BitCast(du, to_scale_) - hn::BitCast(du, power[n]));
          sum[n].add(c * scale[n]);
        }
        for (std::size_t k = 0; k < length;) {
          TCEMU_ROLLED for (const std::size_t end = smaller(k + stretch, length); k < end;
                            k += unroll) {
            TCEMU_UNROLLED for (std::size_t m = 0; m < unroll * count; ++m) {
              const std::size_t at = (k + m / count) * strip_width;
              const std::size_t n = m % count;
              sum[n].add(floats(a_values[at + i + n / width]) *
                         load(b_values + at + j + n % width * lanes) * scale[n]);
            }
          }
          if (checked_every != 0) {
            TCEMU_UNROLLED for (const Sum& x : sum) { widest |= x.magnitude(); }
          }
        }
        Floats x[count];
        TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
          x[n] = sum[n].value();
          if (rounds) {  // To odd, for now.
            const Mask exact = hn::RebindMask(di, sum[n].rest(x[n]) == floats(0));
            x[n] = from_bits(bits_of(x[n]) | hn::IfThenZeroElse(exact, ints(1)));
          } else if (ties_away) {  // Twice the rest reaches the next float from a half on.
            x[n] += sum[n].rest(x[n]) * floats(2);
          }
          x[n] *= from_bits(power[n] - to_unit_);
        }
        finish<height, width>(x, i, j, rounds, cuts, highest);
      }
    }
    widest_ = widest;
    highest_ = highest;
  }

  /// Two operations a product, where the whole sum fits a float. It is kept on top of an offset
  /// whose last bit is the window's, with the sign of the next term. Rounding down, one fused
  /// multiply-add of magnitudes then cuts that term toward zero.
  template <std::size_t height, std::size_t width>
  HWY_NOINLINE void add_in_floats(const PackedBlock& a, const PackedBlock& b) {
    const std::size_t length = a.length;
    const SignlessRow* of_a = a.signless;
    const SignlessRow* of_b = b.signless;
    constexpr std::size_t count = height * width;
    const bool rounds = plan_.ordinary.rounds;
    const Extent extent = extent_;
    Ints highest = highest_;
    for (std::size_t j = 0; j < extent.cols; j += width * lanes) {
      for (std::size_t i = 0; i < extent.rows; i += height) {
        Floats offset[count];
        Floats sum[count];
        TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
          const Floats c = load(&sums_[i + n / width][j + n % width * lanes]);
          offset[n] = from_bits(exponent(c, i + n / width, j, n % width, rounds) + to_offset_);
          sum[n] = hn::Abs(hn::CopySignToAbs(offset[n], c) + hn::Abs(c));
        }
        TCEMU_ROLLED for (std::size_t k = 0; k < length; ++k) {
          TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
            const std::size_t row = i + n / width;
            const std::size_t col = j + n % width * lanes;
            sum[n] =
                hn::MulAdd(floats(of_a[k].magnitudes[row]), load(&of_b[k].magnitudes[col]),
                           flipped(sum[n], floats(of_a[k].flips[row]), load(&of_b[k].flips[col])));
          }
        }
        TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
          sum[n] = hn::Abs(sum[n]) - offset[n];
        }
        finish<height, width>(sum, i, j, rounds, true, highest);
      }
    }
    highest_ = highest;
  }

  static HWY_INLINE Floats flipped(Floats x, Floats once, Floats twice) {
#if HWY_TARGET == HWY_AVX3
    return from_bits(Ints{
        _mm512_ternarylogic_epi32(bits_of(x).raw, bits_of(once).raw, bits_of(twice).raw, 0x96)});
#else
    return hn::Xor(x, hn::Xor(once, twice));
#endif
  }

  template <std::size_t height, std::size_t width>
  HWY_INLINE void finish(Floats (&x)[height * width], std::size_t i, std::size_t j, bool rounds,
                         bool cuts, Ints& highest) {
    if (rounds) {
      TCEMU_UNROLLED for (Floats& y : x) { y = rounded(y, highest); }
    } else if (cuts) {
      TCEMU_UNROLLED for (Floats& y : x) { y = from_bits(bits_of(y) & kept_mask_); }
    }
    TCEMU_UNROLLED for (std::size_t n = 0; n < height * width; ++n) {
      store(x[n], &sums_[i + n / width][j + n % width * lanes]);
    }
  }

  const Plan& plan_;
  Extent extent_;
  bool slim_;  ///< With one vector of columns, rows take the place of the other vectors.
  Extent padded_;
  Ints top_fields_;
  Ints c_floor_;
  Ints to_scale_;
  Ints to_unit_;
  Ints to_offset_;
  Ints kept_step_;
  Ints kept_mask_;
  Ints widest_;
  Ints highest_;
  Patch sums_;
  Gaps gaps_;
};

}  // namespace

bool add_ordinary(const Plan& plan, std::span<const BlockPair> blocks, Patch& sums, Extent extent) {
  BlockRun run(plan, extent);
  if (!run.enter(sums)) {
    return false;
  }
  for (const BlockPair& block : blocks) {
    run.add(*block.a, *block.b);
  }
  return run.leave(sums);
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

bool add_ordinary(const Plan& plan, std::span<const BlockPair> blocks, Patch& sums, Extent extent) {
  return TCEMU_DISPATCH(add_ordinary)(plan, blocks, sums, extent);
}

}  // namespace tcemu::detail
#endif
