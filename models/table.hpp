// The vocabulary of the per-architecture tables. docs/architecture.md says how to add one.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tcemu/model.hpp"
#include "tcemu/names.hpp"

namespace tcemu::detail::tables {

/// A set of input formats. A and B may be any two of them.
struct Formats {
  unsigned mask = 0;

  template <class... Member>
  static constexpr Formats of(Member... members) {
    return {((1U << static_cast<unsigned>(members)) | ...)};
  }
  constexpr bool has(Format format) const { return (mask & of(format).mask) != 0; }

  std::vector<Format> members() const {
    std::vector<Format> result;
    for (std::size_t i = 0; i < Names<Format>::values.size(); ++i) {
      if (has(static_cast<Format>(i))) {
        result.push_back(static_cast<Format>(i));
      }
    }
    return result;
  }

  std::string list() const {
    std::string result;
    for (const Format format : members()) {
      add_to_list(result, name(format));
    }
    return result;
  }
};

struct Entry {
  Formats inputs;
  Instruction instruction;
  int k;
  Model unit;  ///< The arithmetic; its input formats and k are filled in from this entry.
  Evidence evidence;
  const char* note;  ///< What the evidence rests on.
};

struct Architecture {
  const char* name;
  std::string_view card;              ///< The best-known one.
  std::string_view aliases;           ///< Patterns for is_one_of().
  std::string_view inferred_aliases;  ///< Cards that nobody is known to have measured.
  std::span<const Entry> entries;     ///< The first that fits a query is the default.
};

inline constexpr Formats f64 = Formats::of(Format::f64);
inline constexpr Formats tf32 = Formats::of(Format::tf32);
inline constexpr Formats bf16 = Formats::of(Format::bf16);
inline constexpr Formats f16 = Formats::of(Format::f16);
inline constexpr Formats fp8 = Formats::of(Format::e4m3, Format::e5m2);
inline constexpr Formats fp4 = Formats::of(Format::e2m1);
inline constexpr Formats fp8_6_4 =
    Formats::of(Format::e4m3, Format::e5m2, Format::e3m2, Format::e2m3, Format::e2m1);

inline constexpr Instruction mma = Instruction::mma;
inline constexpr Instruction wmma = Instruction::wmma;
inline constexpr Instruction wgmma = Instruction::wgmma;
inline constexpr Instruction tcgen05 = Instruction::tcgen05;

inline constexpr Evidence inferred = Evidence::inferred;
inline constexpr Evidence reported = Evidence::reported;
inline constexpr Evidence recorded = Evidence::recorded;

struct Parameters {
  int block;
  int window;
  int floor;
  Evidence floor_evidence;
  int kept = 23;
};

/// The block rule with an f32 result, which is truncated.
constexpr Model into_f32(const Parameters& p) {
  return {.block = p.block,
          .window = p.window,
          .floor = p.floor,
          .kept = p.kept,
          .origin = {.floor_evidence = p.floor_evidence}};
}

/// The block rule with an f16 result, which is rounded to nearest even.
constexpr Model into_f16(const Parameters& p) {
  Model unit = into_f32(p);
  unit.c = unit.d = Format::f16;
  unit.kept = layout(Format::f16).fraction_bits;
  unit.rounding = Rounding::nearest_even;
  return unit;
}

constexpr Model with_block(int block, Model unit) {
  unit.block = block;
  return unit;
}

constexpr Model with_f16_c(Model unit) {
  unit.c = Format::f16;
  return unit;
}

constexpr Model with_scales(Format scale, int scale_block, Model unit) {
  unit.scale = scale;
  unit.scale_block = scale_block;
  return unit;
}

/// FP8 mma where the chip has none: ptxas emits two f16 instructions and an ordinary addition.
constexpr Model interleaved(Model f16_unit) {
  f16_unit.interleaved = f16_unit.widen_to_f16 = f16_unit.late_c = true;
  return f16_unit;
}

/// Block-scaled FP4, whose terms are exact sums of 16 products.
constexpr Model grouped(Model unit) {
  unit.rule = Rule::grouped;
  return unit;
}

inline constexpr Model fma_chain{.c = Format::f64,
                                 .d = Format::f64,
                                 .rule = Rule::fma_chain,
                                 .rounding = Rounding::nearest_even};

}  // namespace tcemu::detail::tables
