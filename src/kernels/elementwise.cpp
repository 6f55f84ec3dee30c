#include "kernels/elementwise.hpp"

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tcemu::detail::HWY_NAMESPACE {

void convert_words(Words* rows, Extent extent, Format from, Conversion conversion) {
  const Layout source = layout(from);
  const Layout target = layout(conversion.to);
  for_each_vector(extent, [&](std::size_t i, std::size_t j) HWY_ATTR {
    const Floats x = decode_floats(source, load(&rows[i][j]));
    store(encode_floats(target, x, conversion.rounding, conversion.overflow), &rows[i][j]);
  });
}

void add_patch(Patch& sum, const Patch& addend, Extent extent) {
  for_each_vector(extent, [&](std::size_t i, std::size_t j) HWY_ATTR {
    store(load(&sum[i][j]) + load(&addend[i][j]), &sum[i][j]);
  });
}

void round_patch(Patch& patch, Extent extent, Format format, Overflow overflow) {
  const Layout to = layout(format);
  for_each_vector(extent, [&](std::size_t i, std::size_t j) HWY_ATTR {
    const Ints codes = encode_floats(to, load(&patch[i][j]), Rounding::nearest_even, overflow);
    store(decode_floats(to, codes), &patch[i][j]);
  });
}

}  // namespace tcemu::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tcemu::detail {

HWY_EXPORT(convert_words);
HWY_EXPORT(add_patch);
HWY_EXPORT(round_patch);

void convert_words(Words* rows, Extent extent, Format from, const Conversion& conversion) {
  HWY_DYNAMIC_DISPATCH(convert_words)(rows, extent, from, conversion);
}

void add_patch(Patch& sum, const Patch& addend, Extent extent) {
  HWY_DYNAMIC_DISPATCH(add_patch)(sum, addend, extent);
}

void round_patch(Patch& patch, Extent extent, Format format, Overflow overflow) {
  if (format != Format::f32 || overflow == Overflow::saturate) {
    HWY_DYNAMIC_DISPATCH(round_patch)(patch, extent, format, overflow);
  }
}

}  // namespace tcemu::detail
#endif
