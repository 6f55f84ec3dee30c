#include "kernels/packed.hpp"

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packed.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gaps-inl.hpp"
#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {
namespace {

HWY_INLINE void store_gaps(Ints gap, Side side, std::size_t k, std::size_t j, Words* gaps) {
  if (side == Side::a) {
    const Ints two = gap | hn::ShiftLeft<8>(gap);
    store(two | hn::ShiftLeft<16>(two), &gaps[k][j]);
    return;
  }
  const std::size_t v = j / lanes % ways;
  std::uint32_t* word = gaps->data() + k * gap_words + j / step * lanes;
  store(v == 0 ? gap : load(word) | hn::ShiftLeftSame(gap, 8 * static_cast<int>(v)), word);
}

/// In one pass, on trust. Returns false if the block turns out not to be ordinary.
bool pack_ordinary(const Model& model, Layout from, Side side, std::size_t width,
                   PackedBlock& block) {
  const PackedBlock out = block;
  const Ints first_special = ints(static_cast<int>(from.max_finite()) + 1);
  Ints least_gap = ints(0);
  Ints spread = ints(0);
  for (std::size_t j = 0; j < width; j += lanes) {
    Ints top = ints(ordinary_top);
    if (model.scale_block != 0) {
      const Fields scale = take_apart(layout(model.scale), load(&out.scale_codes[0][j]));
      top -= scale.exponent;
      least_gap = hn::IfThenElse(scale.special, ints(-1), least_gap);
    }
    Ints highest = ints(0);
    for (std::size_t k = 0; k < out.length; ++k) {
      const Fields x = take_apart(from, load(&out.codes[k][j]));
      const Mask zero = x.significand == ints(0);
      const Ints gap = hn::IfThenZeroElse(zero, top - x.exponent);
      highest = hn::Max(highest, x.magnitude);
      least_gap = hn::Min(least_gap, gap);
      spread = hn::Max(spread, gap);
      const Ints field = ints(f32_bias + packed_exponent - from.fraction_bits) - gap;
      store(from_bits(hn::ShiftLeft<23>(field) | x.sign) * hn::ConvertTo(df, x.significand),
            &out.values[k][j]);
      store_gaps(hn::IfThenElse(zero, ints(zero_gap), gap), side, k, j, out.gaps);
    }
    store(ints(ordinary_top), &out.exponents[0][j]);
    if (any(hn::Or(least_gap<ints(0), spread> ints(ordinary_top - ordinary_bottom))) ||
        !hn::AllTrue(di, highest < first_special)) {
      return false;
    }
  }
  block.top = block.least_top = ordinary_top;
  block.spread = largest(spread);
  return true;
}

template <class T>
void take_out_signs(std::size_t width, PackedBlock block) {
  const hn::ScalableTag<T> d;
  SignlessRow<T>* rows = std::get<SignlessRow<T>*>(block.signless);
  for (std::size_t j = 0; j < width && rows != nullptr; j += hn::Lanes(d)) {
    auto last = hn::Zero(d);
    for (std::size_t k = 0; k < block.length; ++k) {
      const auto x = load_as<T>(&block.values[k][j]);
      hn::Store(hn::Abs(x), d, &rows[k].magnitudes[j]);
      hn::Store(hn::And(hn::Xor(x, last), hn::SignBit(d)), d, &rows[k].flips[j]);
      last = x;
    }
  }
}

void pack_products(const Model& model, Layout from, Side side, std::size_t width,
                   PackedBlock& block) {
  const Layout scale_layout = layout(model.scale);
  const PackedBlock out = block;
  Ints top_of_all = ints(no_floor);
  Ints least_top = ints(-no_floor);
  Ints spread = ints(0);
  Mask special = hn::FirstN(di, 0);

  for (std::size_t j = 0; j < width; j += lanes) {
    Ints top = ints(from.min_exponent());
    Ints nonzero = ints(0);
    for (std::size_t k = 0; k < out.length; ++k) {
      const Fields x = take_apart(from, load(&out.codes[k][j]));
      top = hn::Max(top, x.exponent);
      nonzero |= x.significand;
    }
    Ints exponent = top;
    Ints poison = ints(0);
    if (model.scale_block != 0) {
      const Fields scale = take_apart(scale_layout, load(&out.scale_codes[0][j]));
      exponent += scale.exponent;
      poison = hn::IfThenElseZero(scale.special, ints(f32_nan));
      special = hn::Or(special, scale.special);
    }
    // A lane of zeros may have any exponent. This one does not rule out the quick path.
    exponent = hn::IfThenElseZero(nonzero > ints(0), exponent);
    store(exponent, &out.exponents[0][j]);
    least_top = hn::Min(least_top, exponent);
    top_of_all = hn::Max(top_of_all, exponent);

    for (std::size_t k = 0; k < out.length; ++k) {
      const Fields x = take_apart(from, load(&out.codes[k][j]));
      const Ints distance = top - x.exponent;
      // A value too small to be scaled exactly is too small to count, unless it meets an Inf: so
      // it must only stay nonzero.
      const Ints unit = hn::Max(ints(packed_exponent - from.fraction_bits) - distance, ints(-126));
      store(from_bits(bits_of(x.value(unit)) | poison), &out.values[k][j]);
      special = hn::Or(special, x.special);

      const Mask zero = x.significand == ints(0);
      const Ints gap = hn::IfThenElse(zero, ints(zero_gap), hn::Min(distance, ints(far_gap)));
      spread = hn::Max(spread, hn::IfThenZeroElse(zero, gap));
      store_gaps(gap, side, k, j, out.gaps);
    }
  }
  block.top = largest(top_of_all);
  block.least_top = -largest(hn::Neg(least_top));
  block.spread = largest(spread);
  block.has_special = any(special);
}

/// An e2m1 times a ue4m3 has at most 6 bits, so the values are exact.
void pack_groups(const Model& model, std::size_t width, PackedBlock& block) {
  constexpr Layout e2m1 = layout(Format::e2m1);
  const Layout scale_layout = layout(model.scale);
  const PackedBlock out = block;
  const std::size_t groups = out.length / group_size;
  Ints top = ints(-max_folded_exponent);
  Ints least_top = ints(max_folded_exponent);
  Ints spread = ints(0);
  Mask special = hn::FirstN(di, 0);

  for (std::size_t j = 0; j < width; j += lanes) {
    Floats squares = floats(0);
    Ints least = ints(max_folded_exponent);
    for (std::size_t group = 0; group < groups; ++group) {
      const Fields scale = take_apart(scale_layout, load(&out.scale_codes[group][j]));
      const Ints folded = clamp(scale.exponent, -max_folded_exponent, max_folded_exponent);
      const Floats factor = scale.value(folded - ints(scale_layout.fraction_bits));
      Ints nonzero = ints(0);
      for (std::size_t k = group * group_size; k < (group + 1) * group_size; ++k) {
        const Floats value = decode_floats(e2m1, load(&out.codes[k][j])) * factor;
        store(value, &out.values[k][j]);
        nonzero = nonzero + nonzero + hn::Min(exponent_field(value), ints(1));
        squares = hn::MulAdd(value, value, squares);
      }
      store(nonzero, &out.gaps[group][j]);
      store(scale.exponent, &out.exponents[group][j]);
      store(scale.exponent - folded, &out.exponents[groups + group][j]);

      const Mask counts = nonzero > ints(0);
      top = hn::IfThenElse(counts, hn::Max(top, scale.exponent), top);
      least = hn::IfThenElse(counts, hn::Min(least, scale.exponent), least);
      special = hn::Or(special, scale.special);
    }
    // The factor outweighs the rounding errors in the sum of squares.
    const Ints last_place = least - ints(e2m1.fraction_bits + scale_layout.fraction_bits);
    const Ints top_bit = exponent_field(squares * floats(1 + 0x1p-16F)) - ints(f32_bias - 1);
    spread = hn::Max(spread, top_bit - last_place - last_place);
    least_top = hn::Min(least_top, least);
  }
  block.top = largest(top);
  block.least_top = -largest(hn::Neg(least_top));
  block.spread = largest(spread);
  block.has_special = any(special);
}

}  // namespace

void pack_block(const Model& model, Format format, Side side, std::size_t width,
                PackedBlock& block) {
  if (model.rule == Rule::grouped) {
    pack_groups(model, round_up(width, step), block);
    return;
  }
  width = larger(packed_width(width), side == Side::a ? round_up(width, tallest) : 0);
  block.is_ordinary = pack_ordinary(model, layout(format), side, width, block);
  if (!block.is_ordinary) {
    pack_products(model, layout(format), side, width, block);
  } else {
    take_out_signs<float>(width, block);
    take_out_signs<double>(width, block);
  }
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

void pack_block(const Model& model, Format format, Side side, std::size_t width,
                PackedBlock& block) {
  TCEMU_DISPATCH(pack_block)(model, format, side, width, block);
}

}  // namespace tcemu::detail
#endif
