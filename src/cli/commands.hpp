// The commands and their arguments, as typed. main.cpp fills them in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tcemu::cli {

enum ExitCode : int { success = 0, mismatch = 1, bad_input = 2, no_gpu = 3, interrupted = 130 };

using Text = std::optional<std::string>;

struct ModelArguments {
  Text gpu;
  Text file;
  Text type;
  Text acc;
  Text instruction;
  std::optional<int> k;
  Text scale;
  std::optional<int> scale_block;
};

struct ConversionArguments {
  Text rounding;
  Text overflow;
};

struct RecipeArguments {
  Text name;
  Text out;
  bool fast_accum = false;
  std::optional<int> split_k;
  std::optional<int> promote;
  std::optional<int> words;
  Text alpha;
  Text beta;
  Text scale_a;  ///< For a block-scaled model without a recipe, these two are its block scales.
  Text scale_b;
  Text scale_result;
  Text bias;
  std::vector<std::string> settings;
};

struct MethodArguments {
  ModelArguments model;
  ConversionArguments conversion;
  RecipeArguments recipe;
};

struct ProductArguments {
  std::string a;
  std::string b;
  Text c;
  bool transpose_a = false;
  bool transpose_b = false;
  bool bits = false;
  int threads = 0;
};

struct DotArguments {
  MethodArguments method;
  std::string a;
  std::string b;
  Text c;
  bool json = false;
};

struct SampleArguments {
  std::size_t count = 0;
  std::uint32_t seed = 1;
};

struct GemmArguments {
  MethodArguments method;
  ProductArguments files;
  Text output;
  Text expect;
  SampleArguments sample;
  bool json = false;
};

struct ExplainArguments {
  DotArguments dot;  ///< Its method, and its lists unless there are files.
  ProductArguments files;
  Text at;
  std::size_t blocks = 4;
  std::string colour = "auto";
};

struct CompareArguments {
  MethodArguments method;  ///< Its GPU and its recipe are lists.
  ProductArguments files;
  std::vector<std::size_t> depths;
  std::vector<int> promotions;
  SampleArguments sample;
  bool json = false;
  bool csv = false;
  Text svg;
};

struct IdentifyArguments {
  ModelArguments model;
  RecipeArguments known;  ///< Only the output's format, the factors and the bias.
  ProductArguments files;
  std::string d;
  int max_split_k = 32;
  bool json = false;
};

struct QuantizeArguments {
  std::string input;
  std::string output;
  std::string quantizer = "nvfp4";
  std::string name = "weight";
  Text type;
  Text block;
  std::optional<bool> power_of_two;
  bool swizzle = false;
  bool transpose = false;
  bool json = false;
  int threads = 0;
};

struct RecipesArguments {
  MethodArguments method;
  bool json = false;
};

struct VerifyArguments {
  std::vector<std::string> paths;
  Text model_file;
  int shown = 3;
};

struct ModelsArguments {
  ModelArguments model;
  bool json = false;
  bool toml = false;
};

/// What conform, discover and generate share.
struct SuiteArguments {
  ModelArguments model;
  std::size_t count = 1000;
  std::uint32_t seed = 1;
};

struct DeviceArguments {
  std::optional<int> index;
  Text simulate;
};

struct ConformArguments : SuiteArguments {
  DeviceArguments device;
  Text record;
  std::size_t shown = 3;
  bool list = false;
  bool json = false;
};

struct DiscoverArguments : SuiteArguments {
  DeviceArguments device;
  Text output;
};

struct GenerateArguments : SuiteArguments {
  Text families;
  Text output;
};

ExitCode run(const ConformArguments& arguments);
ExitCode run(const DiscoverArguments& arguments);
ExitCode run(const GenerateArguments& arguments);
ExitCode run(const DotArguments& arguments);
ExitCode run(const GemmArguments& arguments);
ExitCode run(const ExplainArguments& arguments);
ExitCode run(const CompareArguments& arguments);
ExitCode run(const IdentifyArguments& arguments);
ExitCode run(const QuantizeArguments& arguments);
ExitCode run(const RecipesArguments& arguments);
ExitCode run(const VerifyArguments& arguments);
ExitCode run(const ModelsArguments& arguments);

}  // namespace tcemu::cli
