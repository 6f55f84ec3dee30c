// Runs records through a model, on the scalar and on the vector path.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "io/vector_set.hpp"

namespace tcemu::detail {

/// By the header-only rule.
Bits scalar_result(const Model& model, const Record& record);

/// By gemm(), as a batch of small products.
std::vector<Bits> vector_results(const Model& model, std::span<const Record> records);

struct Mismatch {
  const Record* record;
  Bits scalar;
  Bits vector;
};

/// The records on which either path differs from the expected d.
std::vector<Mismatch> find_mismatches(const Model& model, std::span<const Record> records);

/// The .tcv files and the paper's d files at or below a path, in order. A file that is named
/// directly is taken whatever its name.
std::vector<std::filesystem::path> find_vector_files(const std::filesystem::path& path);

VectorSet read_vector_file(const std::filesystem::path& path);

}  // namespace tcemu::detail
