#include "tcemu/dot.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "support/catch.hpp"

namespace dot_test {

using namespace tcemu;
using enum Format;

constexpr Model v100 = find_model("v100", f16);
constexpr Model a100 = find_model("a100", f16);
constexpr Model h100 = find_model("h100", f16);

constexpr Bits f32_bits(double value) { return to_bits(value, f32); }

TEST_CASE("The tests of Khattak and Mikaitis give their results, at compile time", "[dot]") {
  STATIC_REQUIRE(f32_bits(dot(v100, {1.5, 0x1p-12, 0x1p-12}, {1.5, 0x1p-11, 0x1p-11})) ==
                 0x40100001);
  STATIC_REQUIRE(f32_bits(dot(v100, {1, 0x1p-12, 0x1p-12}, {2.25, 0x1p-11, 0x1p-11})) ==
                 0x40100000);
  STATIC_REQUIRE(f32_bits(dot(a100, {1.5, 0x1p-12, 0x1p-12, 0x1p-12},
                              {1.5, 0x1p-11, 0x1p-12, 0x1p-12})) == 0x40100001);
  STATIC_REQUIRE(f32_bits(dot(h100, {1.5, 0x1p-12, 0x1p-12}, {1.5, 7 * 0x1p-13, 0x1p-13})) ==
                 0x40100001);
  STATIC_REQUIRE(f32_bits(dot(find_model("l40s", e4m3), {0x1p-7, 0x1p-7}, {0x1p-7, 0x1p-7}, 1)) ==
                 0x3f800000);

  constexpr Model interleaved = find_model("h100", {.a = e5m2, .instruction = Instruction::mma});
  constexpr std::array same_half = {1.0, 0x1p-12, 0.0, 0.0, 0x1p-12};
  constexpr std::array both_halves = {1.0, 0x1p-12, 0x1p-12};
  STATIC_REQUIRE(f32_bits(dot(interleaved, same_half, same_half)) == 0x3f800001);
  STATIC_REQUIRE(f32_bits(dot(interleaved, both_halves, both_halves)) == 0x3f800000);
}

TEST_CASE("One dot product tells three generations apart", "[dot]") {
  const std::vector<float> a(16, 0x1p-12F);
  std::vector<float> b(8, 0x1p-12F);
  b.resize(16, 0x1p-13F);
  CHECK(f32_bits(dot(v100, a, b, 1)) == 0x3f800000);
  CHECK(f32_bits(dot(a100, a, b, 1)) == 0x3f800004);
  CHECK(f32_bits(dot(h100, a, b, 1)) == 0x3f800006);
}

TEST_CASE("Ada's narrow window makes 683 of 768", "[dot]") {
  CHECK(dot(find_model("l40s", e5m2), std::vector(8192, 1.0 / 32), std::vector(8192, 3.0)) == 683);
}

TEST_CASE("A sum can need 33 bits", "[dot]") {
  const std::vector x(16, 2 - 0x1p-10);
  CHECK(f32_bits(dot(h100, x, x, 1.9375)) == 0x4283c002);
}

TEST_CASE("Special results are not those of IEEE 754", "[dot]") {
  constexpr Model wide = find_model("h100", bf16);
  CHECK(dot_bits(h100, {0}, {0}, 0x80000000) == 0);
  CHECK(dot_bits(h100, {0x7c00}, {0}) == 0x7fffffff);
  CHECK(dot_bits(find_model("h100", {.acc = f16}), {0xfe01}, {0x3c00}) == 0x7fff);
  CHECK(std::isinf(dot(wide, {0x1p64}, {0x1p64})));
  CHECK(dot(wide, {0x1p100, 0x1p100}, {0x1p100, -0x1p100}) == 0);
  CHECK(f32_bits(dot(wide, {-0x1p-100}, {0x1p-60})) == 0);
}

TEST_CASE("An empty dot product is c", "[dot]") {
  CHECK(dot_bits(h100, {}, {}, 0x80000000) == 0x80000000);
  CHECK(dot_bits(find_model("v100", {.acc = f32, .c = f16}), {}, {}, 0x3c00) == 0x3f800000);
}

TEST_CASE("Block scales multiply their products, at compile time", "[dot]") {
  constexpr Model nvfp4 = find_model("b200", {.a = e2m1, .scale = ue4m3});
  constexpr Model mxfp8 = find_model("b200", {.a = e4m3, .scale = ue8m0});
  // 6 * 1.5 with scales of 2 and 0.75; 1 * 1 with scales of 8 and 0.5.
  STATIC_REQUIRE(scaled_dot_bits(nvfp4, {7}, {3}, {0x40}, {0x34}) == f32_bits(13.5));
  STATIC_REQUIRE(scaled_dot_bits(mxfp8, {0x38}, {0x38}, {130}, {126}) == f32_bits(4));
  CHECK(scaled_dot_bits(mxfp8, {0}, {0}, {255}, {127}) == 0x7fffffff);
  CHECK_THROWS_WITH(dot_bits(nvfp4, {1}, {1}), mentions("needs block scales"));
  CHECK_THROWS_WITH(scaled_dot_bits(nvfp4, {1}, {1}, {1, 1}, {1}), mentions("need 1 scales"));
  CHECK_THROWS_WITH(scaled_dot_bits(h100, {1}, {1}, {1}, {1}), mentions("takes no block scales"));
}

TEST_CASE("Bad arguments are refused", "[dot]") {
  CHECK_THROWS_WITH(dot(h100, {1, 2}, {1}), "a has 2 values but b has 1");
  CHECK_THROWS_WITH(dot(Model{.block = 0}, {1}, {1}), mentions("block must be"));
  CHECK_THROWS_WITH(dot(Model{.k = 0}, {1}, {1}), mentions("k must be"));
  CHECK_THROWS_WITH(dot(Model{.window = 51}, {1}, {1}), mentions("window must be"));
  CHECK_THROWS_WITH(dot(Model{.a = f64}, {1}, {1}), mentions("fma-chain"));
}

}  // namespace dot_test
