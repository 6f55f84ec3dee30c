#pragma once

#include "tcemu/names.hpp"

namespace tcemu::detail {

enum class Verdict : std::uint8_t { match, mismatch, probe_fault, skipped };

template <>
struct Names<Verdict> {
  static constexpr std::string_view what = "verdict";
  static constexpr auto values = spellings("match", "mismatch", "probe-fault", "skipped");
};

}  // namespace tcemu::detail
