// Compares tcemu's conversions with the CUDA Toolkit's own, on the host.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <bit>
#include <cstdio>
#include <tcemu/convert.hpp>

using namespace tcemu;

int main() {
  long checked = 0;
  long wrong = 0;
  // The top 16 bits take every value, and the rest put it on, above and below a tie.
  for (std::uint32_t high = 0; high < 1 << 16; ++high) {
    for (const std::uint32_t low : {0x0000, 0x0001, 0x8000, 0xffff}) {
      const float x = std::bit_cast<float>(high << 16 | low);
      const auto check = [&](Format to, Rounding rounding, Overflow overflow, Bits theirs) {
        const Bits ours = to_bits(x, to, rounding, overflow);
        const auto is_nan = [to](Bits bits) { return to_double(bits, to) != to_double(bits, to); };
        ++checked;
        if (ours != theirs && !(is_nan(ours) && is_nan(theirs)) && wrong++ < 10) {
          std::printf("%a to format %d: %#lx, CUDA %#lx\n", x, static_cast<int>(to), ours, theirs);
        }
      };
      for (const auto [overflow, mode] :
           {std::pair{Overflow::saturate, __NV_SATFINITE}, {Overflow::inf_or_nan, __NV_NOSAT}}) {
        check(Format::e4m3, Rounding::nearest_even, overflow,
              __nv_cvt_float_to_fp8(x, mode, __NV_E4M3));
        check(Format::e5m2, Rounding::nearest_even, overflow,
              __nv_cvt_float_to_fp8(x, mode, __NV_E5M2));
        check(Format::ue8m0, Rounding::up, overflow,
              __nv_cvt_float_to_e8m0(x, mode, cudaRoundPosInf));
        check(Format::ue8m0, Rounding::toward_zero, overflow,
              __nv_cvt_float_to_e8m0(x, mode, cudaRoundZero));
      }
      for (const auto [rounding, mode] : {std::pair{Rounding::nearest_even, cudaRoundNearest},
                                          {Rounding::toward_zero, cudaRoundZero}}) {
        check(Format::e3m2, rounding, Overflow::saturate,
              __nv_cvt_float_to_fp6(x, __NV_E3M2, mode));
        check(Format::e2m3, rounding, Overflow::saturate,
              __nv_cvt_float_to_fp6(x, __NV_E2M3, mode));
        check(Format::e2m1, rounding, Overflow::saturate,
              __nv_cvt_float_to_fp4(x, __NV_E2M1, mode));
      }
    }
  }
  std::printf("%ld checked, %ld wrong\n", checked, wrong);
}
