#pragma once

#include <optional>
#include <vector>

#include "recipes/inputs.hpp"
#include "recipes/program.hpp"
#include "recipes/slices.hpp"

namespace tcemu::detail {

/// One matrix product by a recipe, with all that its tiles share.
struct Job {
  const Recipe& recipe;
  const Program& program;
  const std::vector<Slice>& slices;
  const Input& a;
  const Input& b;
  std::optional<ConstMatrixView> c;
  std::optional<ConstMatrixView> bias;
  MatrixView d;
};

}  // namespace tcemu::detail
