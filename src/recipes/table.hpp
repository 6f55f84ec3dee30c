// The named recipes. One name may have several entries, for GPUs on which its library differs.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tcemu/recipe.hpp"

namespace tcemu::detail {

struct RecipeEntry {
  std::string_view name;
  std::string_view architectures;  ///< Space-separated; empty for any that has the instruction.
  Query query;                     ///< The instruction, unless the user asks for another.
  std::string_view inputs;         ///< The formats that may replace the query's; empty for any.
  Evidence evidence;
  std::string_view note;
  void (*configure)(Recipe&);  ///< Called with the model in place.
};

std::span<const RecipeEntry> recipe_table();

/// Nothing where find_recipe() would throw.
std::optional<Recipe> try_recipe(std::string_view name, std::string_view gpu,
                                 const Query& query = {});

/// A GPU to show the named recipe on, when the user has chosen none.
std::string_view example_gpu(std::string_view name, const Query& query = {});

}  // namespace tcemu::detail
