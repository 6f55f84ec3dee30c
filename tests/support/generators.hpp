// Seeded inputs, each family aimed at one way of going wrong.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "io/vector_set.hpp"

namespace testing {

using tcemu::Bits;
using tcemu::Format;
using tcemu::Model;
using tcemu::detail::Record;

enum class Family : std::uint8_t {
  normal,
  wide,
  raw,
  sparse,
  subnormal,
  floor,
  overflow,
  cancellation,
  ties,
  carries,
  specials,
};

inline constexpr std::array families = {Family::normal,   Family::wide,         Family::raw,
                                        Family::sparse,   Family::subnormal,    Family::floor,
                                        Family::overflow, Family::cancellation, Family::ties,
                                        Family::carries,  Family::specials};

/// The same on every platform, which the standard's distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  int between(int low, int high) {
    return low + static_cast<int>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  bool one_in(std::size_t n) { return below(n) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

std::vector<Record> make_records(const Model& model, Family family, std::size_t count,
                                 std::size_t length, Random& random);

/// Any valid unscaled model. With `plain` it keeps to what the vector kernels can run.
Model random_model(Random& random, bool plain);

}  // namespace testing
