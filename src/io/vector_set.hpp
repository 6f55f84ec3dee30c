// Dot products with the results that are expected of them.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "tcemu/find_model.hpp"

namespace tcemu::detail {

/// The most that a file of vectors may hold.
inline constexpr std::size_t max_vector_file_bytes = std::size_t{256} << 20;

struct Record {
  std::vector<Bits> a;
  std::vector<Bits> b;
  std::vector<Bits> scale_a;
  std::vector<Bits> scale_b;
  Bits c = 0;
  Bits d = 0;
  std::size_t line = 0;
};

struct VectorSet {
  std::string gpu;
  Query query;  ///< With every format stated.
  std::vector<std::pair<std::string, std::string>> notes;
  std::vector<Record> records;
};

}  // namespace tcemu::detail
