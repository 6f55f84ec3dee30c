// The commands and their arguments, as typed. main.cpp fills them in.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tcemu::cli {

enum ExitCode : int { success = 0, mismatch = 1, bad_input = 2, interrupted = 130 };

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

struct DotArguments {
  ModelArguments model;
  ConversionArguments conversion;
  std::string a;
  std::string b;
  std::string c = "0";
  Text scale_a;
  Text scale_b;
  bool json = false;
};

struct GemmArguments {
  ModelArguments model;
  ConversionArguments conversion;
  std::string a;
  std::string b;
  Text c;
  Text scale_a;
  Text scale_b;
  std::string output;
  bool transpose_a = false;
  bool transpose_b = false;
  bool bits = false;
  int threads = 0;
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

ExitCode run(const DotArguments& arguments);
ExitCode run(const GemmArguments& arguments);
ExitCode run(const VerifyArguments& arguments);
ExitCode run(const ModelsArguments& arguments);

}  // namespace tcemu::cli
