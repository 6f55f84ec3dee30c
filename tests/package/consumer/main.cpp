#include <array>
#include <cstdio>
#include <exception>
#include <tcemu/dot.hpp>
#include <tcemu/gemm.hpp>
#include <tcemu/model_file.hpp>

int main() try {
  const std::array a = {1.5F, 0x1p-12F, 0x1p-12F};
  const std::array b = {1.5F, 0x1p-11F, 0x1p-11F};
  const tcemu::Model v100 = tcemu::parse_model("gpu = 'v100'");
  float d = 0;
  tcemu::gemm(v100, tcemu::matrix_view(a.data(), 1, 3), tcemu::matrix_view(b.data(), 3, 1),
              tcemu::matrix_view(&d, 1, 1));
  std::printf("%a %a\n", tcemu::dot(v100, a, b), static_cast<double>(d));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
