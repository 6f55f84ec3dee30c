// The safetensors container: a length, a JSON header, and little-endian tensors end to end.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.hpp"
#include "io/stored_array.hpp"

namespace tcemu::detail {

using Metadata = std::map<std::string, std::string>;

struct StoredTensor {
  std::string dtype;
  Shape shape;
  std::uint64_t offset = 0;  ///< In the file.
  std::uint64_t bytes = 0;

  /// Throws Error if the dtype is not one that can be read as numbers.
  StoredArray array() const;
};

struct SafetensorsHeader {
  std::map<std::string, StoredTensor> tensors;
  Metadata metadata;

  const StoredTensor* find(const std::string& name) const;
};

/// Checks every tensor's offsets against its shape, its type, the others and the file's size.
SafetensorsHeader read_safetensors_header(InputFile& file);

struct TensorToWrite {
  std::string name;
  std::string dtype;
  Shape shape;
  std::string_view bytes;
};

void write_safetensors(const std::filesystem::path& path, std::vector<TensorToWrite> tensors,
                       const Metadata& metadata);

}  // namespace tcemu::detail
