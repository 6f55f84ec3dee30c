#pragma once

#include "tcemu/recipe.hpp"

namespace tcemu::detail {

/// Throws Error, naming fields as recipe files do, if the recipe cannot be run on any input.
void check_recipe(const Recipe& recipe);

/// Whether it gives what its model gives without a recipe.
bool is_plain_chain(const Recipe& recipe);

}  // namespace tcemu::detail
