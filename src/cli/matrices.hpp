// Matrices that are named on the command line.
#pragma once

#include <string>

#include "io/array.hpp"

namespace tcemu::cli {

struct Matrix {
  detail::Array array;
  bool transposed = false;

  ConstMatrixView view() const { return transposed ? array.view().transposed() : array.view(); }
};

/// Reads values and converts them, saying on standard error if any changed; or, with `bits`, reads
/// bit patterns of the conversion's format.
detail::Array read_array(const std::string& path, const detail::Conversion& conversion, bool bits);

/// Repeats a single row or column, as NumPy would.
ConstMatrixView broadcast(ConstMatrixView view, std::size_t rows, std::size_t cols);

}  // namespace tcemu::cli
