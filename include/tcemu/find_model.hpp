// Looks up the built-in models, by GPU and instruction.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "detail/gpu_name.hpp"
#include "error.hpp"
#include "model.hpp"
#include "names.hpp"

namespace tcemu {

/// Which of a GPU's instructions is meant. What is left out is chosen as the vendor's GEMMs do.
struct Query {
  std::optional<Format> a{};    ///< f16 if left out.
  std::optional<Format> b{};    ///< A's format if left out.
  std::optional<Format> acc{};  ///< The format of C and D: f32 if left out, or f64 for f64 inputs.
  std::optional<Format> c{};    ///< C's format, where it differs from D's.
  std::optional<Instruction> instruction{};
  std::optional<int> k{};
  std::optional<Format> scale{};  ///< The format of block scales; none if left out.
  std::optional<int> scale_block{};
};

namespace detail {

constexpr Format a_of(const Query& query) { return query.a.value_or(Format::f16); }
constexpr Format b_of(const Query& query) { return query.b.value_or(a_of(query)); }
constexpr Format d_of(const Query& query) {
  return query.acc.value_or(query.a == Format::f64 ? Format::f64 : Format::f32);
}

/// `base`, with whatever `given` states in its place. A's format goes with B's, and D's with C's.
constexpr Query overridden(Query base, const Query& given) {
  const auto take = [](auto& target, const auto& value, bool stated) {
    target = stated ? value : target;
  };
  take(base.a, given.a, given.a.has_value());
  take(base.b, given.b, given.a || given.b);
  take(base.acc, given.acc, given.acc.has_value());
  take(base.c, given.c, given.acc || given.c);
  take(base.instruction, given.instruction, given.instruction.has_value());
  take(base.k, given.k, given.k.has_value());
  take(base.scale, given.scale, given.scale.has_value());
  take(base.scale_block, given.scale_block, given.scale_block.has_value());
  return base;
}

constexpr bool takes_inputs(const tables::Entry& entry, const Query& query) {
  return entry.inputs.has(a_of(query)) && entry.inputs.has(b_of(query)) &&
         (entry.unit.scale_block != 0) == (query.scale || query.scale_block);
}

constexpr bool answers(const tables::Entry& entry, const Query& query) {
  const Model& unit = entry.unit;
  const Format d = d_of(query);
  return takes_inputs(entry, query) && unit.d == d && unit.c == query.c.value_or(d) &&
         entry.instruction == query.instruction.value_or(entry.instruction) &&
         entry.k == query.k.value_or(entry.k) && unit.scale == query.scale.value_or(unit.scale) &&
         unit.scale_block == query.scale_block.value_or(unit.scale_block);
}

constexpr Model make_model(const Gpu& gpu, const tables::Entry& entry, Format a, Format b) {
  Model model = entry.unit;
  model.a = a;
  model.b = b;
  model.k = entry.k;
  model.origin = {gpu.architecture->name, entry.instruction, entry.evidence,
                  entry.unit.origin.floor_evidence, entry.note};
  if (gpu.inferred) {
    model.origin.evidence = model.origin.floor_evidence = Evidence::inferred;
    model.origin.note = "this card is assumed to compute like the others of its architecture";
  }
  return model;
}

/// One for each pair of the entry's input formats.
inline std::vector<Model> make_models(const Gpu& gpu, const tables::Entry& entry) {
  std::vector<Model> models;
  for (const Format a : entry.inputs.members()) {
    for (const Format b : entry.inputs.members()) {
      models.push_back(make_model(gpu, entry, a, b));
    }
  }
  return models;
}

/// What a query asks for beside its input formats, with a space before each word.
inline std::string describe_choices(const Query& query) {
  std::string text;
  const auto add = [&text](const char* before, const auto& choice) {
    if (!choice) {
      return;
    }
    if constexpr (Named<std::remove_cvref_t<decltype(*choice)>>) {
      text.append(before).append(name(*choice));
    } else {
      text.append(before).append(std::to_string(*choice));
    }
  };
  add(" ", query.instruction);
  add(" k", query.k);
  add(" scaled by ", query.scale);
  add(" per ", query.scale_block);
  add(" from a C in ", query.c != query.acc ? query.c : std::nullopt);
  add(" into ", query.acc);
  return text;
}

/// Says what the GPU has instead: its instructions for these inputs, or else its input formats.
[[noreturn]] inline void refuse_query(const tables::Architecture& gpu, const Query& query) {
  std::string instructions;
  tables::Formats plain;
  tables::Formats scaled;
  for (const tables::Entry& entry : gpu.entries) {
    const Model& unit = entry.unit;
    (unit.scale_block == 0 ? plain : scaled).mask |= entry.inputs.mask;
    if (takes_inputs(entry, query)) {
      Query offer{query.a, query.b, unit.d, unit.c, entry.instruction, entry.k};
      if (unit.scale_block != 0) {
        offer.scale = unit.scale;
        offer.scale_block = unit.scale_block;
      }
      add_to_list(instructions, describe_choices(offer).substr(1));
    }
  }
  const bool mixed = b_of(query) != a_of(query);
  std::string message = std::string(gpu.name).append(" has no ").append(name(a_of(query)));
  message.append(mixed ? " x " : "").append(mixed ? name(*query.b) : "");
  message += describe_choices(query);
  if (!instructions.empty()) {
    const bool on_fp32_cores = a_of(query) == Format::f16 && query.k == 4 &&
                               query.instruction.value_or(Instruction::mma) == Instruction::mma &&
                               instructions.find("mma k4") == std::string::npos;
    message += on_fp32_cores ? " (there mma k4 compiles to ordinary FP32 code and is not a "
                               "tensor-core instruction)"
                             : "";
    throw Error(message + "; for these inputs it has " + instructions);
  }
  message += "; its inputs are " + plain.list();
  message += mixed ? " (only FP8, FP6 and FP4 can be mixed)" : "";
  if (query.scale || query.scale_block) {
    message +=
        scaled.mask == 0 ? ", without block scales" : "; with block scales, " + scaled.list();
  }
  throw Error(message);
}

}  // namespace detail

/// `gpu` is a card, an architecture or an sm_ number, in any letter case. Throws Error if the GPU
/// is unknown or has no such instruction, and says what there is.
constexpr Model find_model(std::string_view gpu, const Query& query) {
  const detail::Gpu found = detail::find_gpu(gpu);
  for (const detail::tables::Entry& entry : found.architecture->entries) {
    if (detail::answers(entry, query)) {
      return detail::make_model(found, entry, detail::a_of(query), detail::b_of(query));
    }
  }
  detail::refuse_query(*found.architecture, query);
}

/// The GPU's default instruction for inputs of one format.
constexpr Model find_model(std::string_view gpu, Format inputs) {
  return find_model(gpu, Query{inputs});
}

/// Every instruction of every architecture, once for each pair of input formats.
inline std::vector<Model> built_in_models() {
  std::vector<Model> models;
  for (const detail::tables::Architecture& architecture : detail::tables::architectures) {
    for (const detail::tables::Entry& entry : architecture.entries) {
      const std::vector<Model> pairs = detail::make_models({&architecture, false}, entry);
      models.insert(models.end(), pairs.begin(), pairs.end());
    }
  }
  return models;
}

}  // namespace tcemu
