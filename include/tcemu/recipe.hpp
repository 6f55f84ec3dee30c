// Whole products as libraries compute them. A model fixes one instruction; a recipe adds all else
// that decides bits: how inputs are prepared, how K is walked and split, and the epilogue.
// docs/recipes.md explains each field. Arithmetic outside the instruction is f32, to nearest even.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gemm.hpp"
#include "quantize.hpp"

namespace tcemu {

/// Where a quantised operand's scales are applied, unless the instruction itself takes them.
enum class Scaling : std::uint8_t {
  epilogue,  ///< They must not vary along K.
  product,   ///< At each promotion, total = fma(scale_a * scale_b, chain, total).
  in_turn,   ///< At each promotion, total = fma(chain * scale_a, scale_b, total).
};

/// How the slices of a split K come together.
enum class Reduction : std::uint8_t {
  in_order,  ///< ((p0 + p1) + p2) + ...
  tree,      ///< (p0 + p1) + (p2 + p3)
  paired,    ///< The last, then each of the first half with its partner in the second.
  serial,    ///< Each slice runs the epilogue, with the output of the one before as its C.
};

/// How C comes in.
enum class Epilogue : std::uint8_t {
  fma_alpha,    ///< fma(alpha, sum, beta * C)
  fma_beta,     ///< fma(beta, C, alpha * sum)
  unfused,      ///< alpha * sum + beta * C
  accumulator,  ///< C is the first instruction's accumulator, and beta must be 1.
};

struct Recipe {
  Model model{};

  // Inputs.
  Format source = Format::f64;  ///< With f32, doubles are rounded to that before anything else.
  Rounding rounding = Rounding::nearest_even;
  Overflow overflow = Overflow::inf_or_nan;
  std::optional<Quantizer> quantize_a{};  ///< Their formats are taken from the model.
  std::optional<Quantizer> quantize_b{};
  Scaling scaling = Scaling::epilogue;

  // Words. Each holds what those before it left over, times 2^word_shift.
  int words = 1;
  int word_shift = 0;
  Rounding last_word_rounding = Rounding::nearest_even;
  bool equilibrate = false;  ///< Scale A's rows and B's columns by powers of two to fill the range.
  std::string products{};    ///< Their order, such as "10 01 00". Empty for the usual one.

  // The walk along K. Lengths are multiples of the model's k, and 0 stands for none.
  int tile_k = 0;
  bool residue_first = false;  ///< The tile that is short comes first.
  int promote = 0;      ///< After this much of K the chain is added to a total, and restarts.
  bool staged = false;  ///< Promotions come one instruction after each multiple.
  bool product_major = false;  ///< Each product runs over a whole interval before the next starts.

  // Split-K.
  int split_k = 1;
  int grain = 0;             ///< Slices are multiples of this; of the model's k if it is 0.
  int ragged_grain = 0;      ///< Takes its place when it does not divide K.
  bool round_robin = false;  ///< Grains are dealt to the slices in turn.
  std::vector<std::size_t> split_at{};  ///< Explicit bounds between slices, instead of split_k.
  bool scale_partials = false;          ///< Each slice is scaled before it is rounded.
  std::optional<Format> partials = Format::f32;  ///< Nothing stands for the output's format.
  Format reduce_in = Format::f32;                ///< Each sum of partials is rounded to this.
  Reduction reduction = Reduction::in_order;

  // The epilogue. Its factor is alpha * (scale_a * scale_b), with the operands' own global scales.
  float alpha = 1;
  float beta = 1;
  float scale_a = 1;
  float scale_b = 1;
  float scale_result = 1;  ///< Applied last, and only to outputs of 8 bits or fewer.
  Epilogue epilogue = Epilogue::accumulator;
  bool fuse_bias = false;
  Format out = Format::f32;
  std::optional<Overflow> out_overflow{};  ///< By default only 8 bits or fewer saturate.

  // Where a named recipe comes from. These have no effect on results.
  std::string name = "custom";
  Evidence evidence = Evidence::inferred;
  std::string note{};
};

/// The named recipe as it runs on that GPU. `query` can change its formats and instruction. Throws
/// Error, with the reason, if the GPU cannot run it.
Recipe find_recipe(std::string_view name, std::string_view gpu, const Query& query = {});

std::vector<std::string> recipe_names();

/// The model alone, as a recipe: one chain along K, from C.
Recipe chain_recipe(const Model& model);

/// `gpu`, if it is not empty, and `query` take the place of the file's own.
Recipe read_recipe(const std::filesystem::path& path, std::string_view gpu = {},
                   const Query& query = {});
Recipe parse_recipe(std::string_view toml, std::string_view gpu = {}, const Query& query = {});
std::string to_toml(const Recipe& recipe);

/// A or B: a matrix, or a quantised tensor that is taken as it is. The tensor is not copied.
struct Factor {
  Factor(const ConstMatrixView& view) : matrix(view) {}
  Factor(const MatrixView& view) : matrix(view) {}
  Factor(const QuantizedTensor& tensor) : quantized(&tensor) {}

  ConstMatrixView matrix{};
  const QuantizedTensor* quantized = nullptr;
};

/// What explain(), compare() and identify() work on: one matrix each, shaped as gemm() takes them.
struct Operands {
  Factor a;
  Factor b;
  std::optional<ConstMatrixView> c{};
  std::optional<ConstMatrixView> bias{};
};

struct RecipeOptions {
  std::optional<ConstMatrixView> c{};     ///< M x N.
  std::optional<ConstMatrixView> bias{};  ///< M x N; give it a row stride of 0 for one row.
  Execution execution{};
};

/// A is M x K. B is K x N as a matrix, and N x K as a quantised tensor. Each matrix of a batch is
/// quantised on its own. Results are rounded to recipe.out, and then stored in D's format.
Status gemm(const Recipe& recipe, const Factor& a, const Factor& b, const MatrixView& d,
            const RecipeOptions& options = {});

template <>
struct detail::Names<Scaling> {
  static constexpr std::string_view what = "scaling";
  static constexpr auto values = spellings("epilogue", "product", "in-turn");
};

template <>
struct detail::Names<Reduction> {
  static constexpr std::string_view what = "reduction";
  static constexpr auto values = spellings("in-order", "tree", "paired", "serial");
};

template <>
struct detail::Names<Epilogue> {
  static constexpr std::string_view what = "epilogue";
  static constexpr auto values = spellings("fma-alpha", "fma-beta", "unfused", "accumulator");
};

}  // namespace tcemu
