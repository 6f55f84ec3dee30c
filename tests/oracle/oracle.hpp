// A slow, exact statement of tensor-core arithmetic. It shares no code or tables with the library,
// so that a mistake in one shows up as a disagreement with the other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace oracle {

enum class Mode { nearest_even, ties_away, toward_zero, up, down };

struct Instruction {
  std::string architecture;  // volta turing ampere ada hopper blackwell rtx-blackwell
  std::string name;          // mma wmma wgmma tcgen05
  int k = 0;
  std::string a, b, c, d;  // f64 f32 tf32 bf16 f16 e4m3 e5m2 e3m2 e2m3 e2m1
  std::string scale;       // "", ue4m3 or ue8m0
  int scale_block = 0;
  // Chosen for its architecture, formats and scaling when no instruction or k is named.
  bool is_default = false;
  int block = 0, window = 0, floor = 0, kept = 0;
  Mode alignment = Mode::toward_zero;
  bool sticky = false;
  Mode rounding = Mode::toward_zero;
  bool normalize_products = false, late_c = false, interleaved = false, widen_to_f16 = false,
       flush_subnormals = false;
  int c_shift = 0;  // scale-input-d
};

// Every modelled combination of architecture, instruction, k, formats and scaling, once each.
std::vector<Instruction> instructions();

using Codes = std::vector<std::uint64_t>;

// The bits of a . b + c from a chain of instructions, the last padded with +0 products. A scaled
// instruction needs one scale per scale_block values, rounded up. Throws std::invalid_argument
// for lengths that do not fit and for a model that has no defined result.
std::uint64_t dot(const Instruction& instruction, const Codes& a, const Codes& b, std::uint64_t c,
                  const Codes& scale_a = {}, const Codes& scale_b = {});

}  // namespace oracle
