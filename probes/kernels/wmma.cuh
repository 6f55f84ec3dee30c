// wmma, by one warp. Its fragments have no documented layout, so its images are plain matrices.
#pragma once

#include <mma.h>

#include "common.cuh"

namespace tcemu::detail {

/// tf32 is loaded from floats as it is, with no conversion.
template <int k, class Input, class Accumulator, class Stored = Input>
__device__ void run_wmma(const Launch& launch) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, k, Input, row_major> a;
  fragment<matrix_b, 16, 16, k, Input, col_major> b;
  fragment<accumulator, 16, 16, k, Accumulator> d;
  load_matrix_sync(d, image<const Accumulator>(launch.c), 16, mem_row_major);
#pragma unroll 1
  for (uint32_t step = 0; step < launch.steps; ++step) {
    load_matrix_sync(a, image<Stored>(launch, launch.a, step), k);
    load_matrix_sync(b, image<Stored>(launch, launch.b, step), k);
    mma_sync(d, a, b, d);
  }
  store_matrix_sync(image<Accumulator>(launch.d), d, 16, mem_row_major);
}

PROBE(wmma_k16_f16_f16_f32) { run_wmma<16, half, float>(launch); }
PROBE(wmma_k16_f16_f16_f16) { run_wmma<16, half, half>(launch); }

#if __CUDA_ARCH__ >= 800
PROBE(wmma_k16_bf16_bf16_f32) { run_wmma<16, __nv_bfloat16, float>(launch); }
PROBE(wmma_k8_tf32_tf32_f32) { run_wmma<8, nvcuda::wmma::precision::tf32, float, float>(launch); }
#endif

}  // namespace tcemu::detail
