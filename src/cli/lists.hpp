// Numbers that are typed on the command line.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/elementwise.hpp"

namespace tcemu::cli {

/// Items are separated by commas or spaces. Both note() any value that the conversion changes.
std::vector<Bits> read_list(const char* flag, std::string_view text,
                            const detail::Conversion& conversion);
Bits read_value(const char* flag, std::string_view text, const detail::Conversion& conversion);

}  // namespace tcemu::cli
