// Finds the cells in a table of numbers, as people save or paste one. docs/file-formats.md has the
// rules. What could be read in two ways is refused.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tcemu::detail {

struct TextRow {
  std::size_t line;  ///< Where it starts, counting from 1.
  std::vector<std::string_view> cells;
};

struct TextTable {
  std::vector<TextRow> rows;  ///< They may differ in length, and hold empty cells.
  std::size_t batches = 0;    ///< With three levels of brackets, how many matrices the rows make.
  std::vector<std::string> notes{};  ///< What was skipped.
};

/// The cells point into `text`, in which whatever is not data gets blanked out.
TextTable find_cells(std::string& text);

}  // namespace tcemu::detail
