#include "cli/json.hpp"

#include <cmath>
#include <iostream>

#include "io/model_file.hpp"
#include "io/numbers.hpp"

namespace tcemu::cli {

Json to_json(double value) {
  return std::isfinite(value) ? Json(value) : Json(detail::format_value(value));
}

Json to_json(const Model& model) {
  Json json = {{"architecture", model.origin.architecture},
               {"instruction", name(model.origin.instruction)}};
  const auto put = [&json]<class T>(std::string key, const T& value) {
    std::replace(key.begin(), key.end(), '-', '_');
    if constexpr (detail::Named<T>) {
      json[key] = name(value);
    } else {
      json[key] = value;
    }
  };
  detail::for_each_operand_field(model, put);
  detail::for_each_parameter(model, put);
  put("evidence", model.origin.evidence);
  put("floor_evidence", model.origin.floor_evidence);
  put("note", model.origin.note);
  return json;
}

void print_json(const Json& json) {
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace tcemu::cli
