// What the host and the kernels agree on. The kernels only move bytes and issue instructions: where
// each element lies within those bytes is decided on the host, in layout.cpp.
#pragma once

#include <cstdint>

#include "tcemu/detail/portable.hpp"

namespace tcemu::detail {

/// Images of one size, end to end in device memory.
struct Images {
  std::uint64_t address;
  std::uint32_t bytes;
};

/// Every kernel's one argument. A thread block runs one tile: a chain of `steps` instructions.
struct Launch {
  Images a;  ///< a, b and their scales have an image for each tile and step.
  Images b;
  Images scale_a;
  Images scale_b;
  Images c;  ///< c and d have one for each tile.
  Images d;
  std::uint64_t timed_out;  ///< The address of a word that a kernel sets if it gives up waiting.
  std::uint32_t steps;
  std::uint32_t descriptor;  ///< tcgen05's instruction descriptor.
  std::uint32_t c_shift;     ///< tcgen05's scale-input-d.
};

inline constexpr int warp_threads = 32;
inline constexpr int warpgroup_threads = 128;

/// An image of registers holds register 0 of every thread, then register 1, and so on. It has room
/// for the most that any instruction takes.
inline constexpr int a_registers = 8;
inline constexpr int b_registers = 4;
inline constexpr int c_registers = 8;

/// In shared memory a row of A, or a column of B, is two pieces of 16 bytes. The same piece of
/// eight rows lies together, and there is no swizzle.
inline constexpr int row_bytes = 32;
inline constexpr int piece_stride = 128;  ///< PTX's "leading dimension byte offset".
inline constexpr int group_stride = 256;  ///< Its "stride dimension byte offset".

inline constexpr int tile_cols = 8;  ///< In all instructions but wmma.
inline constexpr int wgmma_rows = 64;
inline constexpr int tcgen05_rows = 128;

/// tcgen05's scales take this many columns of tensor memory on each side.
inline constexpr int scale_columns = 4;

TCEMU_HOST_DEVICE constexpr std::uint64_t wgmma_matrix_descriptor(std::uint32_t shared_address) {
  return (shared_address & 0x3ffff) >> 4 | std::uint64_t{piece_stride >> 4} << 16 |
         std::uint64_t{group_stride >> 4} << 32;
}

TCEMU_HOST_DEVICE constexpr std::uint64_t tcgen05_matrix_descriptor(std::uint32_t shared_address) {
  constexpr std::uint64_t version = std::uint64_t{1} << 46;
  return wgmma_matrix_descriptor(shared_address) | version;
}

}  // namespace tcemu::detail
