#include "io/array.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

#include "io/numbers.hpp"
#include "kernels/views.hpp"
#include "tcemu/convert.hpp"
#include "text.hpp"

namespace tcemu::detail {
namespace {

using Kind = Element::Kind;

/// An allocation beyond the machine's memory may succeed, only for the process to be killed later.
void check_memory(const Shape& shape, std::size_t bytes) {
#ifdef _SC_PHYS_PAGES
  const auto memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (memory > 0 && static_cast<double>(bytes) > memory) {
    fail("an array of ", describe(shape), " takes ", bytes >> 20,
         " MiB, more than this machine's memory");
  }
#endif
}

/// Calls `use(first index, count, elements in the host's byte order)` for each piece.
template <class Use>
void read_pieces(InputFile& file, const StoredArray& stored, const Use& use) {
  constexpr std::size_t piece = 1 << 16;
  const std::size_t width = stored.element.bytes;
  const std::size_t total = count_elements(stored.shape);
  const bool swap = stored.element.big_endian != (std::endian::native == std::endian::big);
  std::vector<std::byte> buffer(std::min(piece, total) * width);
  for (std::size_t first = 0; first < total; first += piece) {
    const std::size_t count = std::min(piece, total - first);
    file.read(stored.offset + first * width, buffer.data(), count * width);
    for (std::size_t i = 0; swap && i < count; ++i) {
      std::reverse(buffer.data() + i * width, buffer.data() + (i + 1) * width);
    }
    use(first, count, buffer.data());
  }
}

Bits read_unsigned(const std::byte* from, std::size_t width) {
  Bits bits = 0;
  auto* to = reinterpret_cast<std::byte*>(&bits);
  std::memcpy(to + (std::endian::native == std::endian::big ? sizeof bits - width : 0), from,
              width);
  return bits;
}

Number read_long_double(const std::byte* from) {
  long double value = 0;
  std::memcpy(&value, from, sizeof value);
  if (!std::isfinite(value)) {
    return std::isinf(value) ? infinite(value < 0) : not_a_number();
  }
  int exponent = 0;
  const long double scaled = std::ldexp(std::frexp(std::fabs(value), &exponent), 64);
  const auto significand = static_cast<std::uint64_t>(scaled);
  const bool sticky = scaled != static_cast<long double>(significand);
  return finite(std::signbit(value), significand | (sticky ? 1 : 0), exponent - 64);
}

Number read_number(const Element& element, const std::byte* from) {
  if (element.kind == Kind::long_double) {
    return read_long_double(from);
  }
  const auto unused = static_cast<int>(64 - 8 * element.bytes);
  return finite(static_cast<std::int64_t>(read_unsigned(from, element.bytes) << unused) >> unused,
                0);
}

MatrixView flat(Array& array) { return {array.bytes.data(), array.format, 1, 0}; }

}  // namespace

std::size_t count_elements(const Shape& shape) {
  double count = 1;  // Exact up to the limit, and it cannot wrap around.
  for (const std::size_t length : shape) {
    count *= static_cast<double>(std::max<std::size_t>(length, 1));
  }
  if (count > static_cast<double>(max_elements)) {
    fail("an array of ", describe(shape), " is beyond the limit of 2^32 elements");
  }
  return std::count(shape.begin(), shape.end(), 0) != 0 ? 0 : static_cast<std::size_t>(count);
}

std::string describe(const Shape& shape) {
  std::string text;
  for (const std::size_t length : shape) {
    text += concat(text.empty() ? "" : " x ", length);
  }
  return shape.empty() ? "one value" : text;
}

void check_matrix(const Shape& shape) {
  if (shape.size() > 3) {
    fail("has ", shape.size(), " axes; a matrix has two, and a batch of them three");
  }
}

Array::Array(Format element_format, Shape lengths, bool is_column_major)
    : format(element_format), shape(std::move(lengths)), column_major(is_column_major) {
  const std::size_t size = count_elements(shape) * static_cast<std::size_t>(storage_bytes(format));
  check_memory(shape, size);
  bytes.resize(size);
}

ConstMatrixView Array::view() const {
  check_matrix(shape);
  const auto axis = [&](std::size_t from_end) {
    return from_end <= shape.size() ? shape[shape.size() - from_end] : 1;
  };
  const auto batches = static_cast<std::ptrdiff_t>(axis(3));
  const auto rows = static_cast<std::ptrdiff_t>(axis(2));
  const auto cols = static_cast<std::ptrdiff_t>(axis(1));
  if (column_major) {
    return {bytes.data(), format, axis(2), axis(1), batches, batches * rows, axis(3), 1};
  }
  return {bytes.data(), format, axis(2), axis(1), cols, 1, axis(3), rows * cols};
}

MatrixView Array::view() {
  const ConstMatrixView v = std::as_const(*this).view();
  return {bytes.data(), format,       v.rows,    v.cols,
          v.row_stride, v.col_stride, v.batches, v.batch_stride};
}

LoadedArray load_values(InputFile& file, const StoredArray& stored, const Conversion& conversion) {
  const Element& element = stored.element;
  if (element.kind == Kind::unsigned_integer || element.kind == Kind::opaque) {
    fail("holds ", element.kind == Kind::opaque ? "raw elements" : "unsigned integers",
         ": pass --bits if they are bit patterns, or save them as floats");
  }
  LoadedArray loaded{Array(conversion.to, stored.shape, stored.column_major)};
  const MatrixView out = flat(loaded.array);
  read_pieces(file, stored, [&](std::size_t first, std::size_t count, const std::byte* piece) {
    if (element.kind == Kind::real) {
      loaded.changed +=
          convert_array(piece, element.format, address(out, 0, 0, first), conversion, count);
      return;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Fitted fitted = fit(read_number(element, piece + i * element.bytes), conversion);
      write_element(out, 0, 0, first + i, fitted.bits);
      loaded.changed += fitted.changed ? 1 : 0;
    }
  });
  return loaded;
}

Array load_bits(InputFile& file, const StoredArray& stored, Format format) {
  const Element& element = stored.element;
  const auto width = static_cast<std::size_t>(storage_bytes(format));
  if (element.kind == Kind::long_double ||
      (element.kind == Kind::real && element.format != format)) {
    fail("holds floats, but with --bits it must hold bit patterns as unsigned integers");
  }
  if (element.bytes < width || (element.kind == Kind::opaque && element.bytes != width)) {
    fail("has ", 8 * element.bytes, "-bit elements, but ", format, " takes ", 8 * width, " bits");
  }
  Array array(format, stored.shape, stored.column_major);
  const MatrixView out = flat(array);
  read_pieces(file, stored, [&](std::size_t first, std::size_t count, const std::byte* piece) {
    for (std::size_t i = 0; i < count; ++i) {
      const Bits bits = read_unsigned(piece + i * element.bytes, element.bytes);
      if (!is_pattern(bits, format)) {
        fail("element ", first + i, " is 0x", std::hex, bits, ", which is too wide for ", format);
      }
      write_element(out, 0, 0, first + i, bits);
    }
  });
  return array;
}

}  // namespace tcemu::detail
