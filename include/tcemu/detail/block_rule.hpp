// The block rule in integers. This file defines every result but those of f64; the vector kernels
// are checked against it. docs/arithmetic.md gives the same rule in words.
#pragma once

#include <cstdint>

#include "../model.hpp"
#include "number.hpp"

namespace tcemu::detail {

/// The bit patterns behind one product. The scales mean nothing in an unscaled model.
struct Factors {
  Bits a = 0;
  Bits b = 0;
  Bits scale_a = 0;
  Bits scale_b = 0;
};

/// One addend of a block.
struct Term {
  Number value;
  int exponent = no_floor;  ///< Its bid for the block's exponent; no_floor if it makes none.
};

TCEMU_HOST_DEVICE constexpr int kept_bits(const Model& model) {
  return smaller(model.kept, layout(model.d).fraction_bits);
}

/// A number with the exponent that its format gives it.
TCEMU_HOST_DEVICE constexpr Term read_term(const Layout& from, Bits bits, bool flush = false) {
  Number value = decode(from, bits);
  if (flush && value.significand >> from.fraction_bits == 0) {
    value.significand = 0;
  }
  return {value, value.is_zero() ? no_floor : value.unit + from.fraction_bits};
}

/// x * 2^-shift. It is no longer a number of any format, so nothing underflows.
TCEMU_HOST_DEVICE constexpr Term shifted_down(Term x, int shift) {
  x.value.unit -= shift;
  x.exponent -= x.exponent == no_floor ? 0 : shift;
  return x;
}

/// Exponents add: the product's significand, which is below 4, is not normalised.
TCEMU_HOST_DEVICE constexpr Term multiply(const Term& x, const Term& y) {
  const bool bids = x.exponent != no_floor && y.exponent != no_floor;
  return {multiply(x.value, y.value), bids ? x.exponent + y.exponent : no_floor};
}

/// Makes the terms of a model from bit patterns.
class TermReader {
 public:
  TCEMU_HOST_DEVICE constexpr explicit TermReader(const Model& model)
      : model_(model), a_(layout(model.a)), b_(layout(model.b)), scale_(layout(model.scale)) {}

  TCEMU_HOST_DEVICE constexpr Term product(const Factors& factors) const {
    Term term = multiply(input(a_, factors.a), input(b_, factors.b));
    if (model_.normalize_products && !term.value.is_zero()) {
      term.exponent = term.value.leading_exponent();
    }
    return model_.scale_block == 0 ? term : multiply(term, scales(factors));
  }

  /// The exact sum of a group of products. Its exponent is that of the scales alone, and it bids
  /// even if its products cancel.
  template <class FactorsAt>
  TCEMU_HOST_DEVICE constexpr Term group(const FactorsAt& factors_at, int first) const {
    const int unit = a_.min_exponent() - a_.fraction_bits + b_.min_exponent() - b_.fraction_bits;
    std::int64_t sum = 0;
    bool any_nonzero = false;
    for (int i = first; i < first + group_size; ++i) {
      const Factors factors = factors_at(i);
      const Number x = multiply(decode(a_, factors.a), decode(b_, factors.b));
      const auto count = static_cast<std::int64_t>(x.significand << (x.unit - unit));
      sum += x.negative ? -count : count;
      any_nonzero = any_nonzero || count != 0;
    }
    return multiply(Term{finite(sum, unit), any_nonzero ? 0 : no_floor}, scales(factors_at(first)));
  }

 private:
  TCEMU_HOST_DEVICE constexpr Term input(const Layout& from, Bits bits) const {
    if (model_.widen_to_f16) {
      constexpr Layout f16 = layout(Format::f16);
      return read_term(f16, encode(f16, decode(from, bits)), model_.flush_subnormals);
    }
    return read_term(from, bits, model_.flush_subnormals);
  }

  TCEMU_HOST_DEVICE constexpr Term scales(const Factors& factors) const {
    return multiply(read_term(scale_, factors.scale_a), read_term(scale_, factors.scale_b));
  }

  const Model& model_;
  Layout a_;
  Layout b_;
  Layout scale_;
};

/// x fitted to multiples of 2^unit, counted in halves so that the sticky bit has a place.
TCEMU_HOST_DEVICE constexpr std::int64_t align(const Model& model, const Number& x, int unit) {
  const std::uint64_t units = count_units(x, unit, model.alignment);
  const bool sticks = model.sticky && count_units(x, unit, Rounding::up) !=  //
                                          count_units(x, unit, Rounding::down);
  const auto halves = static_cast<std::int64_t>(2 * units + (sticks ? 1 : 0));
  return x.negative ? -halves : halves;
}

/// Fits a block's sum into D. Unlike in IEEE 754, overflow gives Inf whatever the rounding, and
/// zero is always +0.
TCEMU_HOST_DEVICE constexpr Bits finish(const Model& model, const Number& sum) {
  const Layout d = layout(model.d);
  const Number result = round_to(sum, kept_bits(model), d.min_exponent(), model.rounding);
  if (result.is_zero() ||
      (model.flush_subnormals && result.leading_exponent() < d.min_exponent())) {
    return 0;
  }
  return encode(d, result);  // Exact, or an overflow to Inf.
}

/// A tracer is shown c and then each term, with the block's exponent and what align() made of it.
/// It is shown nothing of a block that holds an Inf or a NaN.
struct NoTracer {
  TCEMU_HOST_DEVICE constexpr void operator()(const Term&, int, std::int64_t) const {}
};

/// Adds c and the terms 0 .. count-1. Terms are made twice rather than stored, which keeps arrays
/// out of device code.
template <class TermAt, class Tracer>
TCEMU_HOST_DEVICE constexpr Bits add_terms(const Model& model, const Term& c, int count,
                                           const TermAt& term_at, const Tracer& trace) {
  Number special = c.value;
  int exponent = larger(model.floor, c.exponent);
  for (int i = 0; i < count; ++i) {
    const Term term = term_at(i);
    exponent = larger(exponent, term.exponent);
    if (!term.value.is_finite()) {
      special = add_special(special, term.value);
    }
  }
  if (!special.is_finite()) {
    return encode(layout(model.d), special);
  }

  const int unit = exponent - model.window;
  std::int64_t halves = 0;
  for (int i = -1; i < count; ++i) {
    const Term term = i < 0 ? c : term_at(i);
    const std::int64_t aligned = align(model, term.value, unit);
    trace(term, exponent, aligned);
    halves += aligned;
  }
  return finish(model, finite(halves, unit - 1));
}

/// One block: c plus the products factors_at(0) .. factors_at(count - 1), in D's format.
template <class FactorsAt, class Tracer = NoTracer>
TCEMU_HOST_DEVICE constexpr Bits add_block(const Model& model, const Term& c, int count,
                                           const FactorsAt& factors_at, const Tracer& trace = {}) {
  const TermReader reader(model);
  if (model.rule == Rule::grouped) {
    return add_terms(
        model, c, count / group_size,
        [&](int i) { return reader.group(factors_at, i * group_size); }, trace);
  }
  return add_terms(
      model, c, count, [&](int i) { return reader.product(factors_at(i)); }, trace);
}

}  // namespace tcemu::detail
