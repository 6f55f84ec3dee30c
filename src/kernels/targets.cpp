#include "kernels/targets.hpp"

#include <hwy/targets.h>

#include <algorithm>

#include "text.hpp"

namespace tcemu::detail {
namespace {

std::string target_name(std::int64_t target) {
  switch (target) {
    case HWY_AVX3: return "avx512";
    case HWY_AVX2: return "avx2";
    case HWY_EMU128:
    case HWY_SCALAR: return "portable";
    default: return "neon";
  }
}

/// Asked once, because the answer shrinks when a target is chosen.
const std::vector<std::int64_t>& supported() {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> available_targets() {
  std::vector<std::string> names(supported().size());
  std::transform(supported().begin(), supported().end(), names.begin(), target_name);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

void use_target(std::string_view target) {
  for (const std::int64_t candidate : supported()) {
    if (target_name(candidate) == target) {
      hwy::SetSupportedTargetsForTest(candidate);
      return;
    }
  }
  fail("this processor cannot run the target ", quote(target));
}

}  // namespace tcemu::detail
