// Vectors and matrices as text, and as raw bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/stored_array.hpp"

namespace tcemu::detail {

inline constexpr std::size_t max_text_array_bytes = std::size_t{256} << 20;

/// How a table's cells are taken.
enum class Cells : std::uint8_t {
  values,              ///< A hex bit pattern is refused, because its format is not known.
  values_or_patterns,  ///< 0x3c00 is a pattern of the conversion's format.
  patterns,            ///< So is 15360.
};

struct TextArray {
  LoadedArray loaded;  ///< Always of two axes, or three.
  std::vector<std::string> notes;
};

TextArray parse_text_array(std::string text, const Conversion& conversion, Cells cells);

/// A file of nothing but little-endian elements, row by row. `shape` is such as "128x64".
StoredArray find_raw_array(const InputFile& file, std::string_view shape, Format format);

}  // namespace tcemu::detail
