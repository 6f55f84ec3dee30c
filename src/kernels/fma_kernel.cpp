// A plain chain of f32 fused multiply-adds: the baseline that recipes are compared with.
#include "kernels/block_kernel.hpp"
#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fma_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

void add_fused(const Words* a, const Words* b, std::size_t length, Patch& sums, Extent extent) {
  for (std::size_t j = 0; j < extent.cols; j += step) {
    for (std::size_t i = 0; i < extent.rows; ++i) {
      Floats sum[ways];
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        sum[v] = load(&sums[i][j + v * lanes]);
      }
      for (std::size_t k = 0; k < length; ++k) {
        const Floats x = hn::BitCast(df, hn::Set(du, a[k][i]));
        TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
          sum[v] = fused(x, from_bits(load(&b[k][j + v * lanes])), sum[v]);
        }
      }
      TCEMU_UNROLLED for (std::size_t v = 0; v < ways; ++v) {
        store(sum[v], &sums[i][j + v * lanes]);
      }
    }
  }
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

void add_fused(const PackedBlock& a, const PackedBlock& b, Patch& sums, Extent extent) {
  TCEMU_DISPATCH(add_fused)(a.codes, b.codes, a.length, sums, extent);
}

}  // namespace tcemu::detail
#endif
