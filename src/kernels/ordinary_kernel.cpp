// The block rule for values of ordinary size. Their range is known before a run of blocks starts,
// so hardly anything is checked within it. docs/performance.md explains the method.
#include "kernels/block_kernel.hpp"
#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ordinary_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/run-inl.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

/// Adds one block, taking outputs `height` rows by `width` vectors at a time. Returns false if a
/// sum may have wrapped around or a result overflowed.
using AddBlock = bool (*)(OrdinaryRun& run, const PackedBlock& a, const PackedBlock& b);

// The endings of f32 and f16 accumulators on every GPU get code of their own, without branches.
constexpr Ending as_f32{};
constexpr Ending as_f16{.rounds = true, .rounding = Rounding::nearest_even};

/// The float that is left when the sum is converted in the plan's mode, made fit for its ending.
HWY_INLINE Floats convert_sum(Ints sum, Ending ending) {
  const Floats x = hn::ConvertTo(df, sum);
  if (ending.rounds) {  // To odd, for now.
    return select(sum != truncate(x), from_bits(bits_of(x) | ints(1)), x);
  }
  if (ending.rounding == Rounding::ties_away) {  // Twice the rest reaches the next float at a half.
    return x + hn::ConvertTo(df, sum - truncate(x)) * floats(2);
  }
  return x;
}

/// Four operations a product: two exact multiplications, the conversion that aligns, and a sum.
template <std::size_t height, std::size_t width, const Ending* known = nullptr>
HWY_NOINLINE bool add_in_integers(OrdinaryRun& run, const PackedBlock& a, const PackedBlock& b) {
  constexpr std::size_t count = height * width;
  const Plan& plan = run.plan;
  const Ending ending = known != nullptr ? *known : plan.ordinary.ending;
  const std::size_t length = a.length;
  const std::size_t checked_every = plan.ordinary.checked_every;
  const std::size_t stretch = checked_every != 0 ? checked_every : length;
  const Lanes<float>* of_a = a.values;
  const Lanes<float>* of_b = b.values;
  const Extent extent = run.extent;
  const auto to_scale = hn::Set(du, static_cast<std::uint32_t>(plan.window + 2 * f32_bias) << 23);
  Rounder<float> rounder(plan);
  Ints widest = ints(0);

  for (std::size_t j = 0; j < extent.cols; j += width * lanes) {
    for (std::size_t i = 0; i < extent.rows; i += height) {
      Floats scale[count];
      Ints sum[count];
      TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
        const Floats c = load(&run.sums[i + n / width][j + n % width * lanes]);
        const Ints power = run.exponent(c, i + n / width, j, n % width, ending.rounds);
        scale[n] = hn::BitCast(df, to_scale - hn::BitCast(du, power));
        sum[n] = truncate(c * scale[n]);
      }
      for (std::size_t k = 0; k < length;) {
        TCEMU_ROLLED for (const std::size_t end = smaller(k + stretch, length); k < end; ++k) {
          const float* x = &of_a[k][i];
          const float* y = &of_b[k][j];
          TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
            sum[n] += truncate(floats(x[n / width]) * load(y + n % width * lanes) * scale[n]);
          }
        }
        if (checked_every != 0) {
          TCEMU_UNROLLED for (const Ints& x : sum) { widest |= hn::Abs(x); }
        }
      }
      TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
        const Floats unit = from_bits(field_step(2 * f32_bias) - bits_of(scale[n]));
        store(rounder.finish(convert_sum(sum[n], ending) * unit, ending),
              &run.sums[i + n / width][j + n % width * lanes]);
      }
    }
  }
  return hn::AllTrue(di, (widest & ints(~quick_max_sum)) == ints(0)) &&
         !rounder.may_have_overflowed();
}

template <class V>
HWY_INLINE V flipped(V x, V once, V twice) {
#if HWY_TARGET == HWY_AVX3
  const auto raw = [](V y) HWY_ATTR { return hn::BitCast(di, y).raw; };
  return hn::BitCast(hn::DFromV<V>{},
                     Ints{_mm512_ternarylogic_epi32(raw(x), raw(once), raw(twice), 0x96)});
#else
  return hn::Xor(x, hn::Xor(once, twice));
#endif
}

/// Two operations a product, where the whole sum fits a T. It is kept on top of an offset whose
/// last bit is the window's, with the sign of the next term. Rounding down, one fused multiply-add
/// of magnitudes then cuts that term toward zero.
template <class T, std::size_t height, std::size_t width>
HWY_NOINLINE bool add_on_offsets(OrdinaryRun& run, const PackedBlock& a, const PackedBlock& b) {
  constexpr hn::ScalableTag<T> d;
  using Values = hn::Vec<decltype(d)>;
  constexpr std::size_t across = hn::MaxLanes(d);
  constexpr std::size_t count = height * width;
  const Ending ending = run.plan.ordinary.ending;
  const std::size_t length = a.length;
  const auto* of_a = std::get<SignlessRow<T>*>(a.signless);
  const auto* of_b = std::get<SignlessRow<T>*>(b.signless);
  const Extent extent = run.extent;
  const Values to_offset = hn::Set(
      d, T{0.75} * static_cast<T>(Bits{1} << (std::numeric_limits<T>::digits - run.plan.window)));
  Rounder<T> rounder(run.plan);

  for (std::size_t i = 0; i < extent.rows; i += height) {
    std::array<Lanes<float>, height> powers;
    for (std::size_t j = 0; j < extent.cols; j += step) {
      TCEMU_UNROLLED for (std::size_t n = 0; n < height * (width == 1 ? 1 : ways); ++n) {
        const std::size_t row = n % height;
        const std::size_t col = j + n / height * lanes;
        const Floats c = load(&run.sums[i + row][col]);
        store(from_bits(run.exponent(c, i + row, j, n / height, ending.rounds)), &powers[row][col]);
      }
    }
    for (std::size_t j = 0; j < extent.cols; j += width * across) {
      const auto output = [&](std::size_t n) {
        return &run.sums[i + n / width][j + n % width * across];
      };
      const auto offset = [&](std::size_t n) HWY_ATTR {
        return load_as<T>(&powers[n / width][j + n % width * across]) * to_offset;
      };
      Values sum[count];
      TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
        const Values c = load_as<T>(output(n));
        sum[n] = hn::Abs(hn::CopySignToAbs(offset(n), c) + hn::Abs(c));
      }
      TCEMU_ROLLED for (std::size_t k = 0; k < length; ++k) {
        Values magnitudes[width];
        Values flips[width];
        TCEMU_UNROLLED for (std::size_t v = 0; v < width; ++v) {
          magnitudes[v] = hn::Load(d, &of_b[k].magnitudes[j] + v * across);
          flips[v] = hn::Load(d, &of_b[k].flips[j] + v * across);
        }
        TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
          const Values flip = hn::Set(d, (&of_a[k].flips[i])[n / width]);
          sum[n] = hn::MulAdd(hn::Set(d, (&of_a[k].magnitudes[i])[n / width]),
                              magnitudes[n % width], flipped(sum[n], flip, flips[n % width]));
        }
      }
      TCEMU_UNROLLED for (std::size_t n = 0; n < count; ++n) {
        store_as_floats(rounder.finish(hn::Abs(sum[n]) - offset(n), ending), output(n));
      }
    }
  }
  return !rounder.may_have_overflowed();
}

/// The tiles are the largest whose sums and operands stay in registers.
AddBlock choose_kernel(const OrdinaryRun& run) {
  const OrdinaryPlan& plan = run.plan.ordinary;
  constexpr std::size_t height = vector_registers / 16;
  constexpr std::size_t width = vector_registers / 8;
  if (plan.adder == Adder::floats) {
    return run.is_slim() ? add_on_offsets<float, tallest, 1> : add_on_offsets<float, 4, width>;
  }
  if (plan.adder == Adder::doubles) {
    return run.is_slim() ? add_on_offsets<double, tallest, 1> : add_on_offsets<double, 4, width>;
  }
  if (run.is_slim()) {
    return add_in_integers<ways, 1>;
  }
  if (run.extent.rows == 1) {
    return add_in_integers<1, ways>;
  }
  return plan.ending == as_f32   ? add_in_integers<height, ways, &as_f32>
         : plan.ending == as_f16 ? add_in_integers<height, ways, &as_f16>
                                 : add_in_integers<1, ways>;
}

}  // namespace

bool add_ordinary(const Plan& plan, std::span<const BlockPair> blocks, Patch& sums, Extent extent) {
  OrdinaryRun run(plan, extent);
  if (!run.enter(sums)) {
    return false;
  }
  const AddBlock add = choose_kernel(run);
  for (const BlockPair& block : blocks) {
    run.start_block(*block.a, *block.b);
    if (!add(run, *block.a, *block.b)) {
      return false;
    }
  }
  run.leave(sums);
  return true;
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
