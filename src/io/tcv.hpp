// The .tcv format of test vectors, described in docs/file-formats.md.
#pragma once

#include <string_view>

#include "io/vector_set.hpp"

namespace tcemu::detail {

VectorSet parse_tcv(std::string_view text);

}  // namespace tcemu::detail
