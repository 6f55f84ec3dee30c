#include "io/recipe_file.hpp"

#include "io/model_file.hpp"
#include "io/toml_table.hpp"
#include "recipes/check.hpp"
#include "tcemu/model_file.hpp"

namespace tcemu {
namespace detail {
namespace {

constexpr int recipe_version = 1;

/// An optional field, with the word that stands for its absence.
template <class Optional>
struct OrElse {
  Optional& value;
  const char* word;
};

template <class Optional>
OrElse(Optional&, const char*) -> OrElse<Optional>;

/// The fields and their keys, for reading and for writing.
template <class R, class Visit>
void for_each_field(R& r, const Visit& visit) {
  visit("source", r.source);
  visit("rounding", r.rounding);
  visit("overflow", r.overflow);
  visit("quantize-a", r.quantize_a);
  visit("quantize-b", r.quantize_b);
  visit("scaling", r.scaling);
  visit("words", r.words);
  visit("word-shift", r.word_shift);
  visit("last-word-rounding", r.last_word_rounding);
  visit("equilibrate", r.equilibrate);
  visit("products", r.products);
  visit("tile-k", r.tile_k);
  visit("residue-first", r.residue_first);
  visit("promote", r.promote);
  visit("staged", r.staged);
  visit("product-major", r.product_major);
  visit("split-k", r.split_k);
  visit("grain", r.grain);
  visit("ragged-grain", r.ragged_grain);
  visit("round-robin", r.round_robin);
  visit("split-at", r.split_at);
  visit("scale-partials", r.scale_partials);
  visit("partials", OrElse{r.partials, "out"});
  visit("reduce-in", r.reduce_in);
  visit("reduction", r.reduction);
  visit("alpha", r.alpha);
  visit("beta", r.beta);
  visit("scale-a", r.scale_a);
  visit("scale-b", r.scale_b);
  visit("scale-result", r.scale_result);
  visit("epilogue", r.epilogue);
  visit("fuse-bias", r.fuse_bias);
  visit("out", r.out);
  visit("out-overflow", OrElse{r.out_overflow, "auto"});
}

template <class Q, class Visit>
void for_each_quantizer_field(const std::string& key, Q& quantizer, const Visit& visit) {
  visit(key + ".rule", quantizer.rule);
  visit(key + ".block-rows", quantizer.block_rows);
  visit(key + ".block-cols", quantizer.block_cols);
  visit(key + ".power-of-two", quantizer.power_of_two);
}

struct FieldReader {
  TomlTable& table;

  template <class T>
  void operator()(const std::string& key, T& value) const {
    table.get(key, value);
  }

  template <class Enum>
  void operator()(const std::string& key, OrElse<std::optional<Enum>> field) const {
    if (std::string text; table.get(key, text)) {
      field.value =
          spelled_alike(field.word, text)
              ? std::nullopt
              : std::optional(at_place(table.place(key), [&] { return from_name<Enum>(text); }));
    }
  }

  /// A quantiser is given by name, or field by field.
  void operator()(const std::string& key, std::optional<Quantizer>& quantizer) const {
    if (std::string text; table.get(key, text)) {
      quantizer =
          spelled_alike("none", text)
              ? std::nullopt
              : std::optional(at_place(table.place(key), [&] { return find_quantizer(text); }));
    }
    if (!quantizer && table.has(key + ".rule")) {
      quantizer.emplace();
    }
    if (quantizer) {
      for_each_quantizer_field(key, *quantizer, *this);
    }
  }
};

struct FieldWriter {
  TomlWriter& out;

  template <class T>
  void operator()(const std::string& key, const T& value) const {
    out.put(key, value);
  }

  template <class Enum>
  void operator()(const std::string& key, OrElse<const std::optional<Enum>> field) const {
    out.put(key, field.value ? concat(*field.value) : std::string(field.word));
  }

  void operator()(const std::string& key, const std::optional<Quantizer>& quantizer) const {
    if (quantizer) {
      for_each_quantizer_field(key, *quantizer, *this);
    }
  }
};

/// A file starts from a named recipe, from a GPU's instruction, or from a model of its own.
Recipe starting_point(TomlTable& table, std::string_view given_gpu, const Query& given) {
  std::optional<std::string> base;
  std::string gpu;
  table.get("base", base);
  table.get("gpu", gpu);
  gpu = given_gpu.empty() ? gpu : given_gpu;
  const Query query = read_query(table, given);
  const std::optional<TomlTable> own_model = table.take_table("model");
  if (gpu.empty() && (base || !own_model)) {
    fail("names no gpu, and none was given");
  }
  Recipe recipe;
  if (base) {
    recipe = find_recipe(*base, gpu, query);
  } else if (!own_model) {
    recipe.model = find_model(gpu, query);
  }
  if (own_model) {
    recipe.model = parse_model(*own_model, query);
  }
  return recipe;
}

}  // namespace

void set_field(Recipe& recipe, std::string_view key, std::string_view value) {
  TomlTable table = TomlTable::from_setting(key, value);
  for_each_field(recipe, FieldReader{table});
  table.check_all_used();
}

}  // namespace detail

using namespace detail;

Recipe parse_recipe(std::string_view toml, std::string_view gpu, const Query& query) {
  TomlTable table(toml);
  if (table.empty()) {  // As a failed export leaves it. It would pass for the plain instruction.
    fail("holds no recipe: it has no keys");
  }
  table.check_version("tcemu-recipe", recipe_version);
  Recipe recipe = starting_point(table, gpu, query);
  recipe.name = Recipe{}.name;
  recipe.evidence = Evidence::inferred;
  recipe.note.clear();
  for_each_field(recipe, FieldReader{table});
  table.check_all_used();
  check_recipe(recipe);
  return recipe;
}

Recipe read_recipe(const std::filesystem::path& path, std::string_view gpu, const Query& query) {
  return at_place(path.string(), [&] { return parse_recipe(read_toml_text(path), gpu, query); });
}

std::string to_toml(const Recipe& recipe) {
  const Model& model = recipe.model;
  // A model that was changed in code still names the GPU that it started from.
  const bool built_in = is_built_in(model);
  TomlWriter out;
  out.put("tcemu-recipe", recipe_version);
  if (built_in) {
    out.put("gpu", std::string(model.origin.architecture));
    out.put("instruction", model.origin.instruction);
    for_each_operand_field(model, FieldWriter{out});
  }
  for_each_field(recipe, FieldWriter{out});
  return built_in ? out.text() : out.text() + "\n[model]\n" + to_toml(model);
}

}  // namespace tcemu
