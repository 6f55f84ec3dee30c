#include "support/generators.hpp"

#include <algorithm>
#include <tuple>

#include "tcemu/convert.hpp"
#include "tcemu/detail/block_rule.hpp"

namespace testing {
namespace {

using namespace tcemu;
using namespace tcemu::detail;

enum class Fraction : std::uint8_t { zero, random, ones };

int least_exponent(Format format) {
  return layout(format).min_exponent() - layout(format).fraction_bits;
}

Bits negate(Bits bits, Format format) {
  return bits ^ Bits { 1 } << (layout(format).width() - 1);
}

class Maker {
 public:
  Maker(const Model& model, std::size_t length, Random& random)
      : model_(model), length_(length), random_(random) {
    record_.a.resize(length);
    record_.b.resize(length);
  }

  Record make(Family family) {
    set_scales(family);
    switch (family) {
      case Family::normal: fill(0, 3); break;
      case Family::wide: fill(0, random_.pick({8, 16, 40, 250})); break;
      case Family::raw: raw(); break;
      case Family::sparse: sparse(); break;
      case Family::subnormal: subnormal(); break;
      case Family::floor: near_floor(); break;
      case Family::overflow: fill(layout(model_.d).max_exponent() - 1, 2); break;
      case Family::cancellation: cancellation(); break;
      case Family::ties: tie(); break;
      case Family::carries: carries(); break;
      case Family::specials: specials(); break;
    }
    return record_;
  }

 private:
  Bits number(Format format, int exponent, Fraction fraction, bool negative) {
    const std::uint64_t low = fraction == Fraction::zero   ? 0
                              : fraction == Fraction::ones ? ~Bits{0}
                                                           : random_.bits();
    return encode(layout(format), finite(negative, Bits{1} << 63 | low, exponent - 63),
                  Rounding::toward_zero);
  }
  Bits number(Format format, int exponent) {
    return number(format, exponent, Fraction::random, random_.one_in(2));
  }

  /// Aims the scaled product at 2^exponent, as nearly as the formats allow.
  void set_product(std::size_t k, int exponent, Fraction fraction, bool negative) {
    exponent -= scale_exponent_;
    const auto range = [&](bool normal) {
      const auto low = [&](Format f) {
        return normal ? layout(f).min_exponent() : least_exponent(f);
      };
      return std::pair{std::max(low(model_.a), exponent - layout(model_.b).max_exponent()),
                       std::min(layout(model_.a).max_exponent(), exponent - low(model_.b))};
    };
    auto [low, high] = range(true);
    if (low > high || random_.one_in(8)) {
      std::tie(low, high) = range(false);
    }
    int of_a = random_.between(std::min(low, high), std::max(low, high));
    if (low <= high && !random_.one_in(8)) {  // Mostly even shares, as in real data.
      of_a = std::clamp(exponent / 2 + random_.between(-1, 1), low, high);
    }
    record_.a[k] = number(model_.a, of_a, fraction, negative);
    record_.b[k] = number(model_.b, exponent - of_a, fraction, false);
  }

  void set_scales(Family family) {
    if (model_.scale_block == 0) {
      return;
    }
    const Layout scale = layout(model_.scale);
    int centre = 0;
    if (family == Family::floor || family == Family::subnormal) {
      centre = std::max(scale.min_exponent(), model_.floor / 2 + random_.between(-12, 4));
    } else if (family == Family::overflow) {
      centre = std::min(scale.max_exponent(), random_.between(56, 64));
    }
    scale_exponent_ = 2 * centre;
    const int spread = family == Family::wide   ? random_.pick({7, 20, 127})
                       : family == Family::ties ? random_.pick({0, 0, 20})
                       : family == Family::normal || family == Family::floor ? 4
                       : family == Family::cancellation                      ? random_.pick({0, 20})
                                                                             : 0;
    for (auto* scales : {&record_.scale_a, &record_.scale_b}) {
      scales->resize(ceil_div(length_, static_cast<std::size_t>(model_.scale_block)));
      for (Bits& code : *scales) {
        code = number(model_.scale, centre + random_.between(-spread, spread),
                      family == Family::carries ? Fraction::ones : Fraction::random, false);
        if (family == Family::raw) {
          code = random_.below(256);
        } else if ((family == Family::specials || family == Family::sparse) && random_.one_in(8)) {
          code = random_.pick<Bits>({0, 1, 0x80, 0x7f, 0xfe, 0xff});
        }
      }
    }
  }

  void fill(int centre, int spread) {
    for (std::size_t k = 0; k < length_; ++k) {
      set_product(k, centre + random_.between(-spread, spread), Fraction::random,
                  random_.one_in(2));
    }
    record_.c = random_.one_in(4) ? 0 : number(model_.c, centre + random_.between(-spread, spread));
  }

  void thin_out(std::size_t keep_one_in) {
    for (std::size_t k = 0; k < length_; ++k) {
      if (!random_.one_in(keep_one_in)) {
        (random_.one_in(2) ? record_.a : record_.b)[k] = 0;
      }
    }
  }

  Bits raw_code(Format format) { return random_.bits() >> (64 - layout(format).width()); }

  void raw() {
    std::generate(record_.a.begin(), record_.a.end(), [&] { return raw_code(model_.a); });
    std::generate(record_.b.begin(), record_.b.end(), [&] { return raw_code(model_.b); });
    record_.c = raw_code(model_.c);
  }

  /// Large factors that meet only zeros, beside products far below them.
  void sparse() {
    fill(random_.between(-140, 20), random_.pick({2, 60}));
    for (std::size_t k = 0; k < length_; ++k) {
      if (!random_.one_in(4)) {
        const bool in_a = random_.one_in(2);
        record_.a[k] = in_a ? number(model_.a, random_.between(-20, 127)) : negate(0, model_.a);
        record_.b[k] = in_a ? 0 : number(model_.b, random_.between(-20, 127));
      }
    }
  }

  void subnormal() {
    const auto small = [&](Format f) {
      return number(f, random_.between(least_exponent(f), layout(f).min_exponent() + 1));
    };
    const int other = random_.between(-8, 8);
    for (std::size_t k = 0; k < length_; ++k) {
      record_.a[k] = small(model_.a);
      record_.b[k] = other < -4 ? small(model_.b) : number(model_.b, other);
    }
    thin_out(random_.pick<std::size_t>({1, 4, 64}));
    record_.c = random_.one_in(4) ? negate(0, model_.c) : small(model_.c);
  }

  /// Results at the bottom of D's range, decided by a product at the end of the floor's window.
  void near_floor() {
    const int last = least_exponent(model_.d);
    const int floor = std::max(model_.floor, last - 10);
    if (random_.one_in(2)) {
      fill(floor - random_.between(0, 12), 6);
      record_.c = random_.one_in(4) ? number(model_.c, last + 2) : 0;
      return;
    }
    const bool tie = model_.rounding == Rounding::nearest_even;
    const std::size_t k = random_.below(length_);
    set_term(k, tie ? last - 1 : last + random_.between(0, 6), false);
    set_term(neighbour(k, 1), floor - model_.window + random_.between(-2, 2), !tie);
  }

  /// A term of exactly 2^exponent. In a group, whose products have little range, the scales set it.
  void set_term(std::size_t k, int exponent, bool negative) {
    if (model_.rule == Rule::grouped) {
      const std::size_t block = k / static_cast<std::size_t>(model_.scale_block);
      record_.scale_a[block] = number(model_.scale, exponent / 2, Fraction::zero, false);
      record_.scale_b[block] = number(model_.scale, exponent - exponent / 2, Fraction::zero, false);
      exponent = scale_exponent_;
    }
    set_product(k, exponent, Fraction::zero, negative);
  }

  /// The place of another term, most often in the same block.
  std::size_t neighbour(std::size_t k, std::size_t turn) {
    const auto distance = static_cast<std::size_t>(model_.rule == Rule::grouped ? 32 : 1);
    return (k + turn * distance + (random_.one_in(4) ? 1 : 0)) % length_;
  }

  void cancellation() {
    fill(random_.between(-4, 4), random_.pick({2, 12, 30}));
    for (std::size_t k = 0; k < length_; ++k) {
      const std::size_t other = random_.one_in(2) ? (k + 1) % length_ : random_.below(length_);
      if (random_.one_in(2)) {
        record_.a[other] = negate(record_.a[k], model_.a);
        record_.b[other] = record_.b[k];
      }
    }
  }

  /// A leading term, half of its last place, and one product near the end of the window.
  void tie() {
    const int exponent = random_.between(-2, std::min(30, layout(model_.c).max_exponent()));
    const int kept = model_.d == Format::f64 ? 52 : kept_bits(model_);
    const bool negative = random_.one_in(2);
    record_.c =
        number(model_.c, exponent, random_.pick({Fraction::zero, Fraction::random}), negative);
    const std::size_t k = random_.below(length_);
    if (model_.late_c || random_.one_in(4)) {
      record_.c = 0;
      set_term(neighbour(k, 4), exponent, negative);
    }
    if (!random_.one_in(4)) {
      set_term(k, exponent - kept - 1, negative);
    }
    if (!random_.one_in(4)) {
      set_term(neighbour(k, 1), exponent - model_.window + random_.between(-2, 2),
               random_.one_in(2));
    }
  }

  /// Terms of one sign and one exponent, with the largest significands: the widest sums.
  void carries() {
    const bool negative = random_.one_in(2);
    const std::size_t rarely = random_.pick<std::size_t>({1, 3, 100});
    const auto fraction = [&] {
      return random_.one_in(rarely) ? Fraction::random : Fraction::ones;
    };
    for (std::size_t k = 0; k < length_; ++k) {
      record_.a[k] = number(model_.a, 1, fraction(), negative);
      record_.b[k] = number(model_.b, 1, fraction(), false);
    }
    record_.c = number(model_.c, random_.between(-6, 2), Fraction::random, negative);
  }

  Bits special_code(Format format) {
    const Layout to = layout(format);
    const Bits magnitude = random_.pick<Bits>(
        {0, 1, to.max_finite(), std::min(to.max_finite() + 1, to.all_ones()), to.all_ones()});
    const Bits code = magnitude << to.padding_bits | (random_.bits() & low_bits(to.padding_bits));
    return random_.one_in(2) ? negate(code, format) : code;
  }

  void specials() {
    fill(0, 4);
    for (int n = random_.between(0, 2); n > 0; --n) {
      const std::size_t k = random_.below(length_);
      record_.a[k] = random_.one_in(3) ? record_.a[k] : special_code(model_.a);
      record_.b[k] = random_.one_in(3) ? record_.b[k] : special_code(model_.b);
    }
    record_.c = random_.one_in(2) ? record_.c : special_code(model_.c);
  }

  const Model& model_;
  std::size_t length_;
  Random& random_;
  Record record_;
  int scale_exponent_ = 0;
};

}  // namespace

std::vector<Record> make_records(const Model& model, Family family, std::size_t count,
                                 std::size_t length, Random& random) {
  std::vector<Record> records(count);
  for (Record& record : records) {
    record = Maker(model, length, random).make(family);
  }
  return records;
}

Model random_model(Random& random, bool plain) {
  using enum Format;
  const auto rounding = [&] { return static_cast<Rounding>(random.between(0, 4)); };
  for (;;) {
    Model m;
    m.a =
        random.pick({f16, f16, bf16, bf16, tf32, e4m3, e5m2, e3m2, e2m3, e2m1, plain ? f16 : f32});
    m.b = random.one_in(4) ? random.pick({f16, bf16, e5m2}) : m.a;
    m.d = random.pick({f32, f32, f32, f16, bf16});
    m.c = random.one_in(6) ? f16 : m.d;
    m.block = random.one_in(2) ? random.between(1, 40) : random.pick({4, 8, 16, 32, 64});
    m.k = random.one_in(2) ? m.block : random.between(1, 64);
    m.window = random.one_in(2) ? random.between(22, 27) : random.between(0, plain ? 29 : 50);
    m.floor = random.one_in(3) ? no_floor : layout(m.d).min_exponent() - random.between(-3, 20);
    m.kept = random.one_in(2) ? 23 : random.between(0, 23);
    m.rounding = rounding();
    m.c_shift = random.one_in(4) ? random.between(1, 15) : 0;
    m.late_c = random.one_in(4);
    m.interleaved = random.one_in(4);
    m.widen_to_f16 = random.one_in(4);
    if (!plain) {
      m.alignment = random.one_in(2) ? rounding() : Rounding::toward_zero;
      m.sticky = random.one_in(3);
      m.normalize_products = random.one_in(3);
      m.flush_subnormals = random.one_in(3);
    }
    if (flaw(m) == nullptr) {
      return m;
    }
  }
}

}  // namespace testing
