#include <iostream>

#include "cli/choices.hpp"
#include "cli/json.hpp"
#include "cli/lists.hpp"
#include "cli/terminal.hpp"
#include "conformance/checker.hpp"
#include "io/numbers.hpp"
#include "tcemu/convert.hpp"

namespace tcemu::cli {
namespace {

using detail::concat;

struct Result {
  Model model;
  Format format;
  Bits bits;

  std::string value_text() const { return detail::format_value(to_double(bits, format)); }
  std::string bits_text() const { return detail::format_bits(bits, format); }
  Json json() const {
    return {{"value", to_json(to_double(bits, format))},
            {"bits", bits_text()},
            {"format", name(format)},
            {"model", to_json(model)}};
  }
};

Result evaluate(const Model& model, const DotArguments& arguments) {
  const auto to = [&](Format format) { return choose_conversion(arguments.conversion, format); };
  check_block_scales(model, arguments.scale_a, arguments.scale_b);
  detail::Record record;
  record.a = read_list("-a", arguments.a, to(model.a));
  record.b = read_list("-b", arguments.b, to(model.b));
  record.c = read_value("-c", arguments.c, to(model.c));
  if (model.scale_block != 0) {
    record.scale_a = read_list("--scale-a", *arguments.scale_a, to(model.scale));
    record.scale_b = read_list("--scale-b", *arguments.scale_b, to(model.scale));
  }
  return {model, model.d, detail::scalar_result(model, record)};
}

void run_one(const DotArguments& arguments) {
  const Result result = evaluate(choose_model(arguments.model), arguments);
  if (arguments.json) {
    print_json(result.json());
    return;
  }
  std::cout << "value  " << result.value_text() << "\nbits   " << result.bits_text() << "\nmodel  "
            << describe(result.model) << " (" << describe_evidence(result.model) << ")\n";
}

void run_all(const DotArguments& arguments) {
  Json json = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"gpu", "architecture", "instruction", "bits", "value", "evidence"}};
  std::string refusal;
  for (const auto& architecture : detail::tables::architectures) {
    ModelArguments one = arguments.model;
    one.gpu = architecture.name;
    rows.push_back({std::string(architecture.card), architecture.name, "none"});
    std::optional<Model> model;
    try {
      model = choose_model(one);
    } catch (const Error& error) {
      refusal = error.what();
      continue;
    }
    const Result result = evaluate(*model, arguments);
    json.push_back(result.json());
    rows.back().back() = concat(model->origin.instruction, " k", model->k);
    rows.back().insert(rows.back().end(),
                       {result.bits_text(), result.value_text(), describe_evidence(*model)});
  }
  if (json.empty()) {
    detail::fail(refusal);
  }
  if (arguments.json) {
    print_json(json);
  } else {
    print_table(rows);
  }
}

}  // namespace

ExitCode run(const DotArguments& arguments) {
  (means_all(arguments.model.gpu) ? run_all : run_one)(arguments);
  return success;
}

}  // namespace tcemu::cli
