// The pieces of JSON that reports share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tcemu/model.hpp"

namespace tcemu::detail {

using Json = nlohmann::ordered_json;

/// JSON has no Inf or NaN, so those are the strings "inf", "-inf" and "nan".
Json json_of(double value);
Json json_of(const Model& model);

/// Indented, with a final newline. Bytes that are not UTF-8 are replaced.
std::string format_json(const Json& json);

}  // namespace tcemu::detail
