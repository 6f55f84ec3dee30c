// From blocks to instructions, and from instructions to a dot product of any length.
#pragma once

#include <cstddef>

#include "../model.hpp"
#include "block_rule.hpp"
#include "fma.hpp"

namespace tcemu::detail {

/// The k of the product that an instruction takes in the given turn.
TCEMU_HOST_DEVICE constexpr int product_in_turn(const Model& model, int turn) {
  if (!model.interleaved) {
    return turn;
  }
  const int half = turn / (model.k / 2);
  const int place = turn % (model.k / 2);
  return 4 * (place / 2) + 2 * half + place % 2;
}

/// How many products the block that begins in this turn has. No block spans two instructions, or
/// both halves of an interleaved one.
TCEMU_HOST_DEVICE constexpr int block_length(const Model& model, int turn) {
  const int run = model.interleaved ? model.k / 2 : model.k;
  return smaller(model.block, run - turn % run);
}

/// One instruction over factors_at(0) .. factors_at(k - 1).
template <class FactorsAt>
TCEMU_HOST_DEVICE constexpr Bits execute(const Model& model, const Layout& c_layout, Bits c,
                                         const FactorsAt& factors_at) {
  const Layout d_layout = layout(model.d);
  if (model.rule == Rule::fma_chain) {
    for (int i = 0; i < model.k; ++i) {
      const Factors factors = factors_at(i);
      c = fused_multiply_add(d_layout, decode(d_layout, factors.a), decode(d_layout, factors.b),
                             decode(d_layout, c), model.rounding);
    }
    return c;
  }

  Term sum = model.late_c ? Term{} : read_term(c_layout, c, model.flush_subnormals);
  sum = shifted_down(sum, model.c_shift);
  Bits d = 0;
  for (int turn = 0; turn < model.k; turn += block_length(model, turn)) {
    d = add_block(model, sum, block_length(model, turn),
                  [&](int i) { return factors_at(product_in_turn(model, turn + i)); });
    sum = read_term(d_layout, d);
  }
  if (model.late_c) {
    return fused_multiply_add(d_layout, finite(1, 0), sum.value, decode(c_layout, c),
                              Rounding::nearest_even);
  }
  return d;
}

/// A chain of instructions over n products, the last padded with zeros. a_at and b_at are called
/// with a k below n, and scale_a_at and scale_b_at with the index of a scale.
template <class A, class B, class ScaleA, class ScaleB>
TCEMU_HOST_DEVICE constexpr Bits chain(const Model& model, std::size_t n, const A& a_at,
                                       const B& b_at, const ScaleA& scale_a_at,
                                       const ScaleB& scale_b_at, Bits c) {
  if (n == 0) {
    return encode(layout(model.d), decode(layout(model.c), c));
  }
  const auto scale_block = static_cast<std::size_t>(model.scale_block);
  for (std::size_t first = 0; first < n; first += static_cast<std::size_t>(model.k)) {
    c = execute(model, layout(first == 0 ? model.c : model.d), c, [&](int i) {
      const std::size_t k = first + static_cast<std::size_t>(i);
      if (k >= n) {
        return Factors{};
      }
      if (scale_block == 0) {
        return Factors{a_at(k), b_at(k)};
      }
      return Factors{a_at(k), b_at(k), scale_a_at(k / scale_block), scale_b_at(k / scale_block)};
    });
  }
  return c;
}

}  // namespace tcemu::detail
