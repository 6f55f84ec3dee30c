// Compiled, never run: it shows that the header-only core is valid device code.
#include <cstdint>
#include <tcemu/dot.hpp>

constexpr tcemu::Model h100 = tcemu::find_model("h100", tcemu::Format::bf16);

__global__ void from_values(const float* a, const float* b, std::size_t n, double* d) {
  constexpr tcemu::Model model = h100;
  *d = tcemu::dot(model, a, b, n, *d);
}

__global__ void from_bits(tcemu::Model model, const std::uint8_t* x, std::size_t n,
                          tcemu::Bits* d) {
  *d = model.scale_block == 0 ? tcemu::dot_bits(model, x, x, n, *d)
                              : tcemu::scaled_dot_bits(model, x, x, x, x, n, *d);
}
