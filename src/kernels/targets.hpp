// The instruction sets that the kernels are compiled for. Include this before any Highway header.
#pragma once

#include <string>
#include <string_view>
#include <vector>

// Each further target costs build time and needs its own testing. The bit above HWY_NEON is NEON
// without AES, which has a name only in later versions of Highway.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | (HWY_NEON << 1) | HWY_EMU128 | HWY_SCALAR))

// Keeps the portable target where the compiler's baseline is a better one, so that it is tested.
#define HWY_COMPILE_ALL_ATTAINABLE

namespace tcemu::detail {

/// Those that this processor can run, best first: "avx512", "avx2", "neon", "portable".
std::vector<std::string> available_targets();

/// Makes the kernels use one of them. For tests and benchmarks; no product may be running.
void use_target(std::string_view target);

}  // namespace tcemu::detail
