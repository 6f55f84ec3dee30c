#include "tiles.hpp"

namespace tcemu::detail {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// Only values narrower than a byte start within one, so the shifted value fits in a word.
void put(Bytes& image, std::size_t place, Bits bits) {
  bits <<= place % 8;
  for (std::size_t byte = place / 8; bits != 0; bits >>= 8) {
    image.at(byte++) |= static_cast<std::uint8_t>(bits);
  }
}

Bits get(const Bytes& image, std::size_t place, int width) {
  Bits bits = 0;
  for (std::size_t end = ceil_div<std::size_t>(place + static_cast<std::size_t>(width), 8);
       end > place / 8; --end) {
    bits = bits << 8 | image.at(end - 1);
  }
  return bits >> place % 8 & ~Bits{0} >> (64 - width);
}

std::size_t bit_of(std::size_t image, int image_bytes, int place) {
  return 8 * image * static_cast<std::size_t>(image_bytes) + static_cast<std::size_t>(place);
}

}  // namespace

/// What differs between rows and columns.
struct Tiles::Side {
  Format format;
  int bytes;
  Bytes Tiles::*image;
  Bytes Tiles::*scale_image;
  std::vector<Bits> Record::*codes;
  std::vector<Bits> Record::*scales;
  int (TileLayout::*place)(int, int) const;
};

Tiles::Side Tiles::side_a() const {
  return {instruction.a, layout.a_bytes,   &Tiles::a,     &Tiles::scale_a,
          &Record::a,    &Record::scale_a, &TileLayout::a};
}

Tiles::Side Tiles::side_b() const {
  return {instruction.b, layout.b_bytes,   &Tiles::b,     &Tiles::scale_b,
          &Record::b,    &Record::scale_b, &TileLayout::b};
}

Tiles::Tiles(const Model& model, std::size_t tiles, std::size_t chain)
    : instruction(model), layout(model), count(tiles), steps(chain) {
  const auto images = [](std::size_t n, int bytes) {
    return Bytes(n * static_cast<std::size_t>(bytes));
  };
  a = images(count * steps, layout.a_bytes);
  b = images(count * steps, layout.b_bytes);
  scale_a = scale_b = images(count * steps, layout.scale_bytes);
  c = d = images(count, layout.accumulator_bytes);
}

void Tiles::set_line(const Side& side, std::size_t tile, int line, const Record& record) {
  const auto scatter = [&](const std::vector<Bits>& codes, int per_step, Bytes& image, int bytes,
                           auto place) {
    for (std::size_t i = 0; i < codes.size(); ++i) {
      const auto n = static_cast<std::size_t>(per_step);
      put(image,
          bit_of(tile * steps + i / n, bytes, (layout.*place)(line, static_cast<int>(i % n))),
          codes[i]);
    }
  };
  scatter(record.*side.codes, instruction.k, this->*side.image, side.bytes, side.place);
  if (instruction.scale_block != 0) {
    scatter(record.*side.scales, instruction.k / instruction.scale_block, this->*side.scale_image,
            layout.scale_bytes, &TileLayout::scale);
  }
}

void Tiles::get_line(const Side& side, std::size_t tile, int line, Record& record) const {
  const auto gather = [&](std::vector<Bits>& codes, int per_step, const Bytes& image, int bytes,
                          auto place, int width) {
    codes.clear();
    for (std::size_t step = 0; step < steps; ++step) {
      for (int i = 0; i < per_step; ++i) {
        codes.push_back(
            get(image, bit_of(tile * steps + step, bytes, (layout.*place)(line, i)), width));
      }
    }
  };
  gather(record.*side.codes, instruction.k, this->*side.image, side.bytes, side.place,
         detail::layout(side.format).width());
  if (instruction.scale_block != 0) {
    gather(record.*side.scales, instruction.k / instruction.scale_block, this->*side.scale_image,
           layout.scale_bytes, &TileLayout::scale, 8);
  }
}

void Tiles::set_row(std::size_t tile, int row, const Record& record) {
  set_line(side_a(), tile, row, record);
}

void Tiles::set_col(std::size_t tile, int col, const Record& record) {
  set_line(side_b(), tile, col, record);
}

void Tiles::get_row(std::size_t tile, int row, Record& record) const {
  get_line(side_a(), tile, row, record);
}

void Tiles::get_col(std::size_t tile, int col, Record& record) const {
  get_line(side_b(), tile, col, record);
}

std::size_t Tiles::accumulator_place(std::size_t tile, int row, int col, Format format) const {
  return bit_of(tile, layout.accumulator_bytes, layout.accumulator(row, col, format));
}

void Tiles::set_c(std::size_t tile, int row, int col, Bits bits) {
  put(c, accumulator_place(tile, row, col, instruction.c), bits);
}

void Tiles::set_d(std::size_t tile, int row, int col, Bits bits) {
  put(d, accumulator_place(tile, row, col, instruction.d), bits);
}

Bits Tiles::get_c(std::size_t tile, int row, int col) const {
  return get(c, accumulator_place(tile, row, col, instruction.c),
             detail::layout(instruction.c).width());
}

Bits Tiles::get_d(std::size_t tile, int row, int col) const {
  return get(d, accumulator_place(tile, row, col, instruction.d),
             detail::layout(instruction.d).width());
}

}  // namespace tcemu::detail
