#pragma once

#include <string_view>

#include "tcemu/recipe.hpp"

namespace tcemu::detail {

/// Changes one field, by its key in recipe files. Text values need no quotes.
void set_field(Recipe& recipe, std::string_view key, std::string_view value);

}  // namespace tcemu::detail
