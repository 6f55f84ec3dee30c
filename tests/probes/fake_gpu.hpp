// What the stand-ins for the driver and for cuBLASLt share. They are one library with two names.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>
#include <vector>

namespace fake_gpu {

/// Allocations by their device address.
inline std::map<std::uint64_t, std::vector<std::uint8_t>> memory;

inline int sm() { return std::atoi(std::getenv("FAKE_SM")); }

inline bool fault_is(std::string_view what) {
  const char* fault = std::getenv("FAKE_FAULT");
  return fault != nullptr && fault == what;
}

}  // namespace fake_gpu
