// A model: everything that decides the bits of one tensor-core instruction.
#pragma once

#include <cstdint>
#include <string_view>

#include "format.hpp"

namespace tcemu {

enum class Instruction : std::uint8_t { mma, wmma, wgmma, tcgen05 };

/// How a parameter is known, from the weakest to the strongest.
enum class Evidence : std::uint8_t {
  inferred,  ///< Nobody is known to have measured it.
  reported,  ///< Its authors say that they measured it.
  recorded,  ///< Matched against output from a GPU of that architecture.
};

/// The algorithm that a model's parameters apply to. See docs/arithmetic.md.
enum class Rule : std::uint8_t {
  block,      ///< Products are aligned to the largest, cut, and added exactly.
  grouped,    ///< The same, over exact sums of 16 products: block-scaled FP4.
  fma_chain,  ///< One IEEE 754 fused multiply-add after another, in f64 or f32.
};

/// A floor below every exponent.
inline constexpr int no_floor = -1000;

/// Where a built-in model comes from. It has no effect on results.
struct Origin {
  const char* architecture = "custom";
  Instruction instruction = Instruction::mma;
  Evidence evidence = Evidence::inferred;        ///< For all but the floor.
  Evidence floor_evidence = Evidence::inferred;  ///< The floor shows only in tiny results.
  const char* note = "";
};

/// Take one from find_model(), change one, or fill one in. The defaults are H100's for f16 inputs.
struct Model {
  Format a = Format::f16;
  Format b = Format::f16;
  Format c = Format::f32;
  Format d = Format::f32;
  int k = 16;  ///< Products per instruction. Longer inputs are a chain of instructions.

  Rule rule = Rule::block;
  int block = 16;    ///< Products that are added at once.
  int window = 25;   ///< Bits that a term keeps below the block's exponent: 23 plus the guard bits.
  int floor = -133;  ///< The least that the block's exponent can be.
  int kept = 23;     ///< Fraction bits of a block's result, if D has that many.
  Rounding alignment = Rounding::toward_zero;  ///< How a term is fitted to the window.
  bool sticky = false;  ///< A term's dropped bits set one more bit below the window.
  Rounding rounding = Rounding::toward_zero;  ///< How a block's sum is fitted to `kept` bits.
  bool normalize_products = false;  ///< A product's exponent is its own, not its factors' sum.
  bool late_c = false;              ///< C is added after the blocks, by an IEEE 754 addition.
  bool interleaved = false;         ///< Products 0, 1, 4, 5, ... go before 2, 3, 6, 7, ...
  bool widen_to_f16 = false;        ///< A and B are converted to f16 first.
  bool flush_subnormals = false;    ///< A block's subnormal inputs and result are zero.
  int c_shift = 0;  ///< tcgen05's scale-input-d: each instruction takes c * 2^-c_shift, exactly.

  int scale_block = 0;  ///< Values that share one scale; 0 if the instruction takes no scales.
  Format scale = Format::ue8m0;

  Origin origin{};
};

namespace detail {

constexpr bool is_custom(const Model& model) {
  return std::string_view(model.origin.architecture) == Origin{}.architecture;
}

/// Products per term under Rule::grouped.
inline constexpr int group_size = 16;

/// With these limits a block's sum fits in 63 bits: 257 terms, each below 2^(window + 4).
inline constexpr int max_k = 256;
inline constexpr int max_window = 50;

TCEMU_HOST_DEVICE constexpr bool is_input(Format format) {
  return format != Format::f64 && layout(format).has_sign;
}

TCEMU_HOST_DEVICE constexpr bool is_accumulator(Format format) {
  return format == Format::f32 || format == Format::f16 || format == Format::bf16;
}

TCEMU_HOST_DEVICE constexpr const char* scaling_flaw(const Model& m) {
  if (m.rule == Rule::grouped) {
    if (m.a != Format::e2m1 || m.b != Format::e2m1 || m.window > 44 || m.scale_block <= 0 ||
        m.block % group_size != 0 || m.scale_block % group_size != 0) {
      return "the grouped rule needs e2m1 inputs, a window of at most 44, and block and "
             "scale_block in multiples of 16";
    }
    if (m.alignment != Rounding::toward_zero || m.sticky || m.normalize_products || m.late_c ||
        m.flush_subnormals) {
      return "the grouped rule takes none of the block rule's options";
    }
  } else if (m.scale_block != 0 && (m.scale != Format::ue8m0 || m.scale_block != m.k)) {
    return "the block rule takes one ue8m0 scale per instruction: scale_block must equal k";
  }
  if (m.scale_block == 0) {
    return nullptr;
  }
  if (layout(m.scale).has_sign || m.k % m.scale_block != 0) {
    return "scales must be ue4m3 or ue8m0, and scale_block must divide k";
  }
  return m.interleaved || m.widen_to_f16 ? "a scaled model cannot be interleaved or widened"
                                         : nullptr;
}

/// Why the model cannot be evaluated, or null.
TCEMU_HOST_DEVICE constexpr const char* flaw(const Model& m) {
  if (m.k < 1 || m.k > max_k) {
    return "k must be from 1 to 256";
  }
  if (m.c_shift < 0 || m.c_shift > 15 || (m.c_shift != 0 && (m.rule != Rule::block || m.late_c))) {
    return "c_shift must be from 0 to 15, and needs the block rule with an early C";
  }
  if (m.rule == Rule::fma_chain) {
    const bool plain_f32 = m.a == Format::f32 && m.k == 1 && m.rounding == Rounding::nearest_even;
    const bool fits = (m.a == Format::f64 || plain_f32) && m.b == m.a && m.c == m.a && m.d == m.a;
    return fits && m.scale_block == 0
               ? nullptr
               : "the fma-chain rule is for f64, or for f32 with k = 1 and nearest-even rounding";
  }
  if (!is_input(m.a) || !is_input(m.b)) {
    return "a and b cannot be a scale format, and f64 needs the fma-chain rule";
  }
  if (!is_accumulator(m.d) || !is_accumulator(m.c) || (m.c != m.d && m.d != Format::f32)) {
    return "d must be f32, f16 or bf16, and c the same or narrower than an f32 d";
  }
  if (m.block < 1 || m.block > max_k) {
    return "block must be from 1 to 256";
  }
  if (m.window < 0 || m.window > max_window) {
    return "window must be from 0 to 50";
  }
  if (m.floor < no_floor || m.floor > 127) {
    return "floor must be from -1000 to 127";
  }
  if (m.kept < 0 || m.kept > 23) {
    return "kept must be from 0 to 23";
  }
  if (m.sticky && m.alignment != Rounding::toward_zero) {
    return "a sticky bit needs alignment toward zero";
  }
  if (m.interleaved && m.k % 4 != 0) {
    return "an interleaved model needs k in a multiple of 4";
  }
  if (m.widen_to_f16 && (layout(m.a).exponent_bits > 5 || layout(m.b).exponent_bits > 5)) {
    return "widen_to_f16 needs inputs that f16 holds exactly";
  }
  return scaling_flaw(m);
}

}  // namespace detail
}  // namespace tcemu
