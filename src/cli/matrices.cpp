#include "cli/matrices.hpp"

#include "cli/terminal.hpp"
#include "io/npy.hpp"
#include "text.hpp"

namespace tcemu::cli {

detail::Array read_array(const std::string& path, const detail::Conversion& conversion, bool bits) {
  return detail::at_place(path, [&] {
    detail::InputFile file = detail::InputFile::open(path);
    const detail::StoredArray stored = detail::find_npy_array(file);
    detail::check_matrix(stored.shape);
    if (bits) {
      return detail::load_bits(file, stored, conversion.to);
    }
    detail::LoadedArray loaded = detail::load_values(file, stored, conversion);
    if (loaded.changed != 0) {
      note(detail::concat(path, ": ", loaded.changed, " of ", detail::count_elements(stored.shape),
                          " values are not exact in ", conversion.to, " and were rounded"));
    }
    return std::move(loaded.array);
  });
}

ConstMatrixView broadcast(ConstMatrixView view, std::size_t rows, std::size_t cols) {
  if (view.rows == 1 && (view.cols == cols || view.cols == 1)) {
    view.rows = rows;
    view.row_stride = 0;
  }
  if (view.cols == 1 && view.rows == rows) {
    view.cols = cols;
    view.col_stride = 0;
  }
  return view;
}

}  // namespace tcemu::cli
