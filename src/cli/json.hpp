// The pieces of --json output that the commands share.
#pragma once

#include <nlohmann/json.hpp>

#include "tcemu/model.hpp"

namespace tcemu::cli {

using Json = nlohmann::ordered_json;

/// JSON has no Inf or NaN, so those are the strings "inf", "-inf" and "nan".
Json to_json(double value);
Json to_json(const Model& model);

void print_json(const Json& json);

}  // namespace tcemu::cli
