// The quantisers' formulas are checked from Python, against NumPy and ml_dtypes.
#include "tcemu/quantize.hpp"

#include <bit>
#include <filesystem>

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace quantize_test {

using namespace tcemu;

std::vector<float> raw_floats(std::size_t count) {
  testing::Random random(41);
  std::vector<float> values(count);
  for (float& value : values) {
    value =
        std::bit_cast<float>(static_cast<std::uint32_t>(random.bits() & 0xbfffffff));  // Finite.
  }
  return values;
}

TEST_CASE("Every target and thread count gives the same tensor", "[recipes]") {
  const std::vector<float> x = raw_floats(std::size_t{150} * 141);
  for (const char* name :
       {"nvfp4", "nvfp4-te", "mxfp6", "mxfp8-te", "fp8-row", "fp8-nemo-rl", "fp8-vllm"}) {
    const QuantizedTensor expected =
        quantize(matrix_view(x.data(), 150, 141), find_quantizer(name), 1);
    testing::on_every_target([&] {
      const QuantizedTensor actual =
          quantize(matrix_view(x.data(), 150, 141), find_quantizer(name), 3);
      CHECK((actual.codes == expected.codes && actual.scales == expected.scales));
    });
  }
}

TEST_CASE("A tensor keeps its values through layouts and files", "[recipes]") {
  const std::vector<float> x = raw_floats(std::size_t{130} * 75);
  const auto path =
      std::filesystem::temp_directory_path() / ("tcemu-" + std::to_string(std::random_device()()));
  QuantizedTensor tensor = quantize(matrix_view(x.data(), 130, 75), find_quantizer("nvfp4-te"));
  tensor.input_scale = 3;
  write_quantized(path, with_layout(tensor, ScaleLayout::swizzled), "layer.weight");
  const QuantizedTensor read = read_quantized(path, "layer");
  std::filesystem::remove(path);
  CHECK(read.scales.size() == 256UL * 8);
  CHECK((with_layout(read, ScaleLayout::linear).scales == tensor.scales));
  CHECK((dequantize(read) == dequantize(tensor)));
  CHECK((read.amax == tensor.amax && read.input_scale == 3));

  tensor.codes.pop_back();
  CHECK_THROWS_WITH(dequantize(tensor), mentions("need 4940 bytes of codes"));
}

}  // namespace quantize_test
