#pragma once

#include <filesystem>
#include <optional>

#include "tcemu/find_model.hpp"

namespace tcemu::detail {

/// A Query in which A's format can be left out too.
struct PartialQuery {
  std::optional<Format> a{};
  Query rest{};

  Query complete() const {
    Query query = rest;
    query.a = a.value_or(Format::f16);
    return query;
  }
};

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
}

/// What `given` states takes the place of the file's own formats and k.
Model read_model(const std::filesystem::path& path, const PartialQuery& given);

}  // namespace tcemu::detail
