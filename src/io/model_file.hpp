#pragma once

#include <filesystem>

#include "io/toml_table.hpp"
#include "tcemu/find_model.hpp"

namespace tcemu::detail {

/// The fields that say what an instruction takes, and their keys.
template <class Visit>
void for_each_operand_field(const Model& model, const Visit& visit) {
  visit("a", model.a);
  visit("b", model.b);
  visit("c", model.c);
  visit("d", model.d);
  visit("k", model.k);
  if (model.scale_block != 0) {
    visit("scale", model.scale);
    visit("scale-block", model.scale_block);
  }
}

/// The arithmetic's parameters and their keys, for reading and for writing.
template <class M, class Visit>
void for_each_parameter(M& model, const Visit& visit) {
  visit("rule", model.rule);
  visit("block", model.block);
  visit("window", model.window);
  visit("floor", model.floor);
  visit("kept", model.kept);
  visit("alignment", model.alignment);
  visit("sticky", model.sticky);
  visit("rounding", model.rounding);
  visit("normalize-products", model.normalize_products);
  visit("late-c", model.late_c);
  visit("interleaved", model.interleaved);
  visit("widen-to-f16", model.widen_to_f16);
  visit("flush-subnormals", model.flush_subnormals);
  visit("c-shift", model.c_shift);
}

/// The keys that choose an instruction, overridden by what `given` states.
Query read_query(TomlTable& table, const Query& given);

/// Whether every parameter is still that of the table entry which the model's origin names.
bool is_built_in(const Model& model);

/// What `given` states takes the place of the file's own formats and k.
Model parse_model(TomlTable table, const Query& given);
Model read_model(const std::filesystem::path& path, const Query& given);

}  // namespace tcemu::detail
