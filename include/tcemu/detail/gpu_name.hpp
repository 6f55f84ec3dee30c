// From what a user calls a GPU to its architecture.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "../error.hpp"
#include "../names.hpp"
#include "catalog.hpp"

namespace tcemu::detail {

struct Gpu {
  const tables::Architecture* architecture;
  bool inferred;  ///< The card is only assumed to compute like its architecture.
};

/// Words of a card's full name that say nothing about its arithmetic.
inline constexpr std::string_view decorations =
    "nvidia geforce tesla pcie sxm sxm# nvl ##gb ###gb hbm# hbm#e laptop gpu generation "
    "workstation server edition max q";

[[noreturn]] inline void refuse_gpu(std::string_view text) {
  std::string known;
  for (const tables::Architecture& architecture : tables::architectures) {
    add_to_list(known,
                std::string(architecture.name) + " (" + std::string(architecture.card) + ")");
  }
  throw Error("unknown GPU " + quote(text) + "; name a card, an sm_ number or one of " + known);
}

/// Takes "hopper", "sm_90", "H100" and "NVIDIA H100 80GB HBM3" alike.
constexpr Gpu find_gpu(std::string_view text) {
  std::array<char, 64> letters{};
  std::size_t length = 0;
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && !is_separator(text[end])) {
      ++end;
    }
    const std::string_view word = text.substr(start, end - start);
    if (!is_one_of(decorations, word)) {
      for (std::size_t i = 0; i < word.size() && length < letters.size(); ++i) {
        letters[length++] = word[i];
      }
    }
  }
  const std::string_view plain(letters.data(), length);
  for (const tables::Architecture& architecture : tables::architectures) {
    if (spelled_alike(architecture.name, plain) || is_one_of(architecture.aliases, plain)) {
      return {&architecture, false};
    }
    if (is_one_of(architecture.inferred_aliases, plain)) {
      return {&architecture, true};
    }
  }
  refuse_gpu(text);
}

}  // namespace tcemu::detail
