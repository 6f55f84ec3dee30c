#include "kernels/views.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "tcemu/convert.hpp"
#include "text.hpp"

namespace tcemu::detail {
namespace {

using PatchWords = std::array<Words, strip_width>;
static_assert(sizeof(PatchWords) == sizeof(Patch));

// memcpy, because the caller's elements may be of any type and alignment.
template <class T>
T load(const std::byte* from, std::ptrdiff_t index) {
  T value;
  std::memcpy(&value, from + index * static_cast<std::ptrdiff_t>(sizeof value), sizeof value);
  return value;
}

template <class T>
void store(T value, std::byte* to, std::ptrdiff_t index) {
  std::memcpy(to + index * static_cast<std::ptrdiff_t>(sizeof value), &value, sizeof value);
}

bool fits_lanes(Format format) { return format != Format::f64 && format != Format::ue8m0; }

/// Walks the matrix in the order in which it lies in memory.
template <class T, class Map>
void gather(const ConstMatrixView& view, const Region& where, std::span<const std::size_t> rows,
            Words* out, const Map& map) {
  const std::ptrdiff_t col_stride = view.col_stride;
  const std::size_t cols = where.cols;
  const std::byte* corner = address(view, where.batch, 0, where.col);

  // Padding comes last, since k ascends within a block.
  const auto count =
      static_cast<std::size_t>(std::find(rows.begin(), rows.end(), padding_row) - rows.begin());
  std::array<std::ptrdiff_t, max_k> starts;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    starts[i] = i < count ? static_cast<std::ptrdiff_t>(rows[i]) * view.row_stride : 0;
    std::fill(out[i].data() + (i < count ? cols : 0), out[i].data() + strip_width, 0);
  }

  if (col_stride == 1) {
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t j = 0; j < cols; ++j) {
        out[i][j] = map(load<T>(corner, starts[i] + static_cast<std::ptrdiff_t>(j)));
      }
    }
    return;
  }
  if (count == 0) {
    return;
  }
  // The processor cannot follow so many streams by itself.
  const std::size_t ahead = std::min(rows[count - 1] + 128 / sizeof(T), view.rows - 1);
  const std::byte* next = address(view, where.batch, ahead, where.col);
  for (std::size_t j = 0; j < cols; ++j) {
    const std::ptrdiff_t line = static_cast<std::ptrdiff_t>(j) * col_stride;
    hwy::Prefetch(next + line * static_cast<std::ptrdiff_t>(sizeof(T)));
    for (std::size_t i = 0; i < count; ++i) {
      out[i][j] = map(load<T>(corner, starts[i] + line));
    }
  }
}

template <class T, class Map>
void scatter(const Words* rows, const Region& where, const MatrixView& view, const Map& map) {
  const std::ptrdiff_t col_stride = view.col_stride;
  const std::size_t cols = where.cols;
  for (std::size_t i = 0; i < where.rows; ++i) {
    std::byte* line = address(view, where.batch, where.row + i, where.col);
    for (std::size_t j = 0; j < cols; ++j) {
      store(static_cast<T>(map(rows[i][j])), line, static_cast<std::ptrdiff_t>(j) * col_stride);
    }
  }
}

std::array<std::size_t, strip_width> rows_from(std::size_t first) {
  std::array<std::size_t, strip_width> rows{};
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

/// Compares values, so that a NaN stays unchanged whatever its bits.
std::size_t convert_one(const ConstMatrixView& from, const MatrixView& to, std::size_t col,
                        const Conversion& conversion) {
  const Bits bits = read_element(from, 0, 0, col);
  const Bits result =
      convert(bits, from.format, to.format, conversion.rounding, conversion.overflow);
  write_element(to, 0, 0, col, result);
  return convert(bits, from.format, Format::f64) != convert(result, to.format, Format::f64) ? 1 : 0;
}

std::size_t convert_patch(const ConstMatrixView& from, const MatrixView& to, const Region& where,
                          const Conversion& conversion) {
  const auto rows = rows_from(where.row);
  PatchWords before;
  read_rows(from, where, {rows.data(), where.rows}, {from.format}, before.data());
  PatchWords after = before;
  convert_words(after.data(), where.extent(), from.format, conversion);
  write_rows(after.data(), where, to);
  convert_words(before.data(), where.extent(), from.format, {Format::f32});
  convert_words(after.data(), where.extent(), to.format, {Format::f32});
  std::size_t changed = 0;
  for (std::size_t i = 0; i < strip_width; ++i) {
    for (std::size_t j = 0; j < strip_width; ++j) {
      changed += before[i][j] != after[i][j] ? 1U : 0U;
    }
  }
  return changed;
}

}  // namespace

Bits read_element(const ConstMatrixView& view, std::size_t batch, std::size_t row,
                  std::size_t col) {
  return with_storage(view.format,
                      [&]<class T>(T) { return Bits{load<T>(address(view, batch, row, col), 0)}; });
}

void write_element(const MatrixView& view, std::size_t batch, std::size_t row, std::size_t col,
                   Bits bits) {
  with_storage(view.format,
               [&]<class T>(T) { store(static_cast<T>(bits), address(view, batch, row, col), 0); });
}

void read_rows(const ConstMatrixView& view, const Region& where, std::span<const std::size_t> rows,
               const Conversion& conversion, Words* out) {
  const bool same = view.format == conversion.to;
  with_storage(view.format, [&]<class T>(T) {
    if (same || fits_lanes(view.format)) {
      gather<T>(view, where, rows, out, [](T bits) { return static_cast<std::uint32_t>(bits); });
    } else {
      gather<T>(view, where, rows, out, [&](T bits) {
        return static_cast<std::uint32_t>(
            convert(bits, view.format, conversion.to, conversion.rounding, conversion.overflow));
      });
    }
  });
  if (!same && fits_lanes(view.format)) {
    convert_words(out, {rows.size(), where.cols}, view.format, conversion);
  }
}

void read_patch(const ConstMatrixView& view, const Region& where, const Conversion& conversion,
                Patch& out) {
  const auto rows = rows_from(where.row);
  PatchWords words;
  read_rows(view, where, {rows.data(), where.rows}, conversion, words.data());
  if (conversion.to != Format::f32) {
    convert_words(words.data(), where.extent(), conversion.to, {Format::f32});
  }
  std::memcpy(out.data(), words.data(), where.rows * sizeof(Words));
}

void write_rows(const Words* rows, const Region& where, const MatrixView& view) {
  with_storage(view.format, [&]<class T>(T) {
    scatter<T>(rows, where, view, [](std::uint32_t word) { return word; });
  });
}

void write_patch(const Patch& patch, const Region& where, const MatrixView& view) {
  PatchWords words;
  std::memcpy(words.data(), patch.data(), where.rows * sizeof(Words));
  if (fits_lanes(view.format)) {
    convert_words(words.data(), where.extent(), Format::f32, {view.format});
    write_rows(words.data(), where, view);
    return;
  }
  with_storage(view.format, [&]<class T>(T) {
    scatter<T>(words.data(), where, view,
               [&](std::uint32_t word) { return convert(word, Format::f32, view.format); });
  });
}

std::size_t convert_array(const void* source, Format from, void* target,
                          const Conversion& conversion, std::size_t count) {
  // The array is folded into rows of one strip, so that whole patches of it can be converted.
  const ConstMatrixView in{source, from, count / strip_width, strip_width, strip_width};
  const MatrixView out{target, conversion.to, in.rows, strip_width, strip_width};
  std::size_t changed = 0;
  std::size_t row = 0;
  for (; fits_lanes(from) && fits_lanes(conversion.to) && row + strip_width <= in.rows;
       row += strip_width) {
    changed += convert_patch(in, out, {0, row, 0, strip_width, strip_width}, conversion);
  }
  for (std::size_t i = row * strip_width; i < count; ++i) {
    changed += convert_one(in, out, i, conversion);
  }
  return changed;
}

void check_view(std::string_view what, const ConstMatrixView& view, std::size_t rows,
                std::size_t cols, std::size_t batches) {
  if (view.rows != rows || view.cols != cols) {
    fail(what, " is ", view.rows, " x ", view.cols, " but must be ", rows, " x ", cols);
  }
  if (view.batches != 1 && view.batches != batches) {
    fail(what, " has ", view.batches, " batches but D has ", batches);
  }
  if (view.data == nullptr && rows != 0 && cols != 0 && view.batches != 0) {
    fail(what, " has no data");
  }
}

void check_product(const ConstMatrixView& a, const ConstMatrixView& b, const ConstMatrixView& c,
                   const ConstMatrixView& d) {
  if (a.cols != b.rows) {
    fail("A is ", a.rows, " x ", a.cols, " and B is ", b.rows, " x ", b.cols,
         ": A needs as many columns as B has rows");
  }
  check_view("A", a, a.rows, a.cols, d.batches);
  check_view("B", b, b.rows, b.cols, d.batches);
  check_view("C", c, a.rows, b.cols, d.batches);
  check_view("D", d, a.rows, b.cols, d.batches);
  const bool repeats = (d.rows > 1 && d.row_stride == 0) || (d.cols > 1 && d.col_stride == 0) ||
                       (d.batches > 1 && d.batch_stride == 0);
  if (repeats && d.rows != 0 && d.cols != 0) {
    fail("D has a stride of zero, so its elements would overwrite each other");
  }
}

ConstMatrixView zeros(std::size_t rows, std::size_t cols) {
  static constexpr float zero = 0;
  return {&zero, Format::f32, rows, cols, 0, 0};
}

}  // namespace tcemu::detail
