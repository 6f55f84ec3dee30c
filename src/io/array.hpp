// Arrays in files and in memory, whatever the file's format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.hpp"
#include "kernels/elementwise.hpp"
#include "tcemu/matrix.hpp"

namespace tcemu::detail {

using Shape = std::vector<std::size_t>;

/// The most elements in one array, and the most along one axis.
inline constexpr std::uint64_t max_elements = std::uint64_t{1} << 32;

/// Throws Error beyond max_elements.
std::size_t count_elements(const Shape& shape);

/// "2 x 3".
std::string describe(const Shape& shape);

/// Throws Error beyond three axes.
void check_matrix(const Shape& shape);

/// Bit patterns of one format, dense and in the host's byte order.
struct Array {
  Array() = default;

  /// Zeros. Throws Error if the machine cannot hold them.
  Array(Format format, Shape shape, bool column_major = false);

  Format format = Format::f32;
  Shape shape;
  bool column_major = false;
  std::vector<std::byte> bytes;

  /// The last two axes are rows and columns, and a third is the batch. A vector is one row.
  MatrixView view();
  ConstMatrixView view() const;

  std::string_view chars() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

/// How a file stores an element.
struct Element {
  enum class Kind : std::uint8_t { real, long_double, signed_integer, unsigned_integer, opaque };

  Kind kind;
  std::size_t bytes;
  Format format = Format::f32;  ///< For Kind::real.
  bool big_endian = false;
};

/// An array that has been found in a file but not yet read.
struct StoredArray {
  Element element;
  Shape shape;
  bool column_major = false;
  std::uint64_t offset = 0;
};

struct LoadedArray {
  Array array;
  std::size_t changed = 0;  ///< Values that the conversion changed.
};

/// Reads values and converts them a piece at a time, so that the file is never in memory whole.
LoadedArray load_values(InputFile& file, const StoredArray& stored, const Conversion& conversion);

/// Reads elements that are bit patterns of the format.
Array load_bits(InputFile& file, const StoredArray& stored, Format format);

}  // namespace tcemu::detail
