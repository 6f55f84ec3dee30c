// Whether two models can be told apart, judged by brute force.
#pragma once

#include "conformance/checker.hpp"
#include "conformance/fit.hpp"
#include "conformance/variations.hpp"
#include "support/generators.hpp"

namespace testing {

/// Tries inputs from every family, aimed at each model in turn.
inline bool ever_differ(const Model& x, const Model& y, int attempts) {
  using namespace tcemu::detail;
  constexpr auto first_feature_test = static_cast<std::size_t>(Family::guard_bits);
  Random random(0x5eed);
  for (int i = 0; i < attempts; ++i) {
    const Model& target = i % 2 == 0 ? x : y;
    const std::size_t first = random.one_in(8) ? 0 : first_feature_test;
    const Family family = families[first + random.below(families.size() - first)];
    const auto length = static_cast<std::size_t>(x.k) * (random.one_in(8) ? 2 : 1);
    Record record = make_record(target, family, length, random);
    if (x.scale_block == 0 && random.one_in(8)) {
      move_to_step(target, record, random);
    }
    if (quick_result(x, record) != quick_result(y, record)) {
      return true;
    }
  }
  return false;
}

}  // namespace testing
