// Each library's order of operations, written out for one output with scalar instructions. Nothing
// here goes through the recipe machinery.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tcemu/recipe.hpp"

namespace testing {

using Values = std::vector<float>;

struct Description {
  std::string recipe;
  std::string gpu;
  tcemu::Query query;
  std::vector<std::string> settings;  ///< Pairs of key and value.

  /// From a row of A, a column of B and an element of C to the output before its last rounding.
  std::function<float(const Values& a, const Values& b, float c)> output;
};

/// All but the recipes that quantise, which need whole matrices.
std::vector<Description> descriptions();

/// Instructions in ascending k from c, over the values from `first` up to `end`.
float chain(const tcemu::Model& model, const Values& a, const Values& b, std::size_t first,
            std::size_t end, float c = 0);

}  // namespace testing
