// The bytes of one launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "io/vector_set.hpp"
#include "layout.hpp"

namespace tcemu::detail {

/// Many tiles of one instruction, each a chain of `steps`. Whatever is not set is zero.
class Tiles {
 public:
  Tiles(const Model& instruction, std::size_t count, std::size_t steps);

  Model instruction;
  TileLayout layout;
  std::size_t count;
  std::size_t steps;

  /// The images, as kernels/launch.hpp describes them.
  std::vector<std::uint8_t> a, b, scale_a, scale_b, c, d;

  /// A row has a record's a and scale_a, and a column its b and scale_b. A record that is shorter
  /// than the chain is padded with zeros.
  void set_row(std::size_t tile, int row, const Record& record);
  void set_col(std::size_t tile, int col, const Record& record);
  void set_c(std::size_t tile, int row, int col, Bits bits);
  void set_d(std::size_t tile, int row, int col, Bits bits);

  void get_row(std::size_t tile, int row, Record& record) const;
  void get_col(std::size_t tile, int col, Record& record) const;
  Bits get_c(std::size_t tile, int row, int col) const;
  Bits get_d(std::size_t tile, int row, int col) const;

 private:
  struct Side;
  Side side_a() const;
  Side side_b() const;
  void set_line(const Side& side, std::size_t tile, int line, const Record& record);
  void get_line(const Side& side, std::size_t tile, int line, Record& record) const;
  std::size_t accumulator_place(std::size_t tile, int row, int col, Format format) const;
};

}  // namespace tcemu::detail
