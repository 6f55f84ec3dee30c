// wgmma m64n8, by one warpgroup, with A and B in shared memory.
#pragma once

#include "common.cuh"

namespace tcemu::detail {

template <class Mma>
__device__ void run_wgmma(const Launch& launch, const Mma& mma) {
  __shared__ SharedOperands<wgmma_rows> shared;
  uint32_t d[4];
  load(d, image<const uint32_t>(launch.c));
#pragma unroll 1
  for (uint32_t step = 0; step < launch.steps; ++step) {
    shared.fill(launch, step);
    __syncthreads();
    mma(d, wgmma_matrix_descriptor(shared_address(shared.a)),
        wgmma_matrix_descriptor(shared_address(shared.b)));
    __syncthreads();  // Every warp has read the operands before any overwrites them.
  }
  store(image<uint32_t>(launch.d), d);
}

}  // namespace tcemu::detail

#define WGMMA_ACC_f16 "{%0,%1}"
#define WGMMA_ACC_f32 "{%0,%1,%2,%3}"

// One statement, so that the compiler cannot touch d while the instruction is in flight. The
// operands after the descriptors say: add C, and negate neither A nor B.
#define WGMMA(n, a, b, acc, transposes)                                                       \
  PROBE(wgmma_k##n##_##a##_##b##_##acc) {                                                     \
    tcemu::detail::run_wgmma(launch, [](auto& d, std::uint64_t of_a, std::uint64_t of_b) {    \
      asm volatile(                                                                           \
          "wgmma.fence.sync.aligned;\n"                                                       \
          "wgmma.mma_async.sync.aligned.m64n8k" #n "." #acc "." #a "." #b " " WGMMA_ACC_##acc \
          ",%4,%5,1,1,1" transposes                                                           \
          ";\n"                                                                               \
          "wgmma.commit_group.sync.aligned;\n"                                                \
          "wgmma.wait_group.sync.aligned 0;"                                                  \
          : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                    \
          : "l"(of_a), "l"(of_b)                                                              \
          : "memory");                                                                        \
    });                                                                                       \
  }
#define WGMMA_FP8(a, b) WGMMA(32, a, b, f32, "") WGMMA(32, a, b, f16, "")

WGMMA(16, f16, f16, f32, ",0,0")
WGMMA(16, f16, f16, f16, ",0,0")
WGMMA(16, bf16, bf16, f32, ",0,0")
WGMMA(8, tf32, tf32, f32, "")
FOR_FP8_PAIRS(WGMMA_FP8)
