// Works out the model of an unscaled instruction from its results alone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/black_box.hpp"

namespace tcemu::detail {

struct DiscoveryOptions {
  std::uint64_t seed = 1;
  std::size_t count = 1000;  ///< Fresh records of each family that a model must match.
};

/// A parameter that could take other values without changing any result that was seen.
struct Unobserved {
  std::string key;
  std::string values;  ///< "-1000 to -27", or "false, true".
};

struct Discovery {
  Model model;  ///< If not confirmed, the nearest that was found.
  bool confirmed = false;
  std::size_t queries = 0;        ///< Records that the box was asked for.
  std::size_t confirmations = 0;  ///< Those of them that came after the model's last change.
  std::vector<Unobserved> unobserved;
  std::vector<Record> counterexamples;  ///< If not confirmed: shrunk, with the box's results.
};

/// Of `operands` only the formats and k are read, which an instruction's spelling gives away.
Discovery discover(const BlackBox& box, const Model& operands,
                   const DiscoveryOptions& options = {});

}  // namespace tcemu::detail
