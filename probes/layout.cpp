#include "layout.hpp"

#include "kernels/launch.hpp"

namespace tcemu::detail {
namespace {

/// Only at k = 64 do FP4 values have less than a byte of the operand each.
bool is_packed_fp4(const Model& model) { return model.k == 64; }

int rows_of(const Model& model) {
  switch (model.origin.instruction) {
    case Instruction::wgmma: return wgmma_rows;
    case Instruction::tcgen05: return tcgen05_rows;
    default: return model.k == 4 && model.a != Format::tf32 ? 8 : 16;
  }
}

std::uint32_t type_code(const Model& model, Format format) {
  switch (format) {
    case Format::bf16:
    case Format::e5m2: return 1;
    case Format::tf32: return 2;
    case Format::e2m3: return 3;
    case Format::e3m2: return 4;
    case Format::e2m1: return is_packed_fp4(model) ? 1 : 5;
    default: return 0;
  }
}

}  // namespace

TileLayout::TileLayout(const Model& instruction)
    : rows(rows_of(instruction)),
      cols(instruction.origin.instruction == Instruction::wmma ? 16 : tile_cols),
      threads(rows > 16 ? warpgroup_threads : warp_threads),
      model_(instruction),
      word_bits_(instruction.a == Format::f64 ? 64 : 32),
      quad_pairs_(instruction.k == 4 && instruction.a == Format::f16) {
  const bool in_registers = instruction.origin.instruction == Instruction::mma;
  const int register_bytes = threads * word_bits_ / 8;
  a_bytes = in_registers ? a_registers * register_bytes : rows * row_bytes;
  b_bytes = in_registers ? b_registers * register_bytes : cols * row_bytes;
  scale_bytes = scale_columns * warp_threads * 4;
  accumulator_bytes = c_registers * register_bytes;
}

int TileLayout::in_register(int thread, int index, int bit) const {
  return (index * threads + thread) * word_bits_ + bit;
}

/// Four lanes share a line, and each register of theirs holds the next run of k. In A, odd
/// registers are for the lower eight rows.
int TileLayout::in_fragment(int line, int k, Format format, int registers_per_step) const {
  if (quad_pairs_) {
    return in_register(line % 4 + 16 * (line / 4), k / 2, 16 * (k % 2));
  }
  const int width = is_packed_fp4(model_) ? 4 : 8 * storage_bytes(format);
  const int per_register = word_bits_ / width;
  const int offset = format == Format::e2m1 && width == 8 ? 2 : 0;
  return in_register(4 * (line % 8) + k / per_register % 4,
                     k / (4 * per_register) * registers_per_step + line / 8,
                     k % per_register * width + offset);
}

/// FP6 and FP4 values are packed at the start of their piece, and padding follows them.
int TileLayout::in_shared_memory(int line, int k, Format format) const {
  const int per_piece = model_.k / 2;
  const int byte = line / 8 * group_stride + k / per_piece * piece_stride + line % 8 * 16;
  return 8 * byte + k % per_piece * layout(format).width();
}

int TileLayout::input(int line, int k, Format format, int registers_per_step) const {
  switch (model_.origin.instruction) {
    case Instruction::mma: return in_fragment(line, k, format, registers_per_step);
    case Instruction::wmma: return (line * model_.k + k) * layout(format).width();
    default: return in_shared_memory(line, k, format);
  }
}

int TileLayout::a(int row, int k) const { return input(row, k, model_.a, 2); }
int TileLayout::b(int col, int k) const { return input(col, k, model_.b, 1); }

// In tensor memory line x is in lane x mod 32 of column x / 32.
int TileLayout::scale(int line, int index) const {
  const int word = model_.origin.instruction == Instruction::mma ? 4 * (line % 8) + line / 8 : line;
  return 32 * word + 8 * index;
}

int TileLayout::accumulator(int row, int col, Format format) const {
  const int width = layout(format).width();
  const auto element = [&](int thread, int i) {
    return in_register(thread, i * width / word_bits_, i * width % word_bits_);
  };
  if (model_.origin.instruction == Instruction::wmma) {
    return (row * cols + col) * width;
  }
  if (model_.origin.instruction == Instruction::tcgen05) {
    return in_register(row, col, 0);  // An f16 takes a whole cell too.
  }
  if (quad_pairs_) {
    const int half = 16 * (row / 4);
    return format == Format::f16
               ? element(half + row % 4, col)
               : element(half + (row & 1) + (col & 2), (col & 4) + (row & 2) + (col & 1));
  }
  return element(warp_threads * (row / 16) + 4 * (row % 8) + col / 2, row % 16 / 8 * 2 + col % 2);
}

std::uint32_t tcgen05_instruction_descriptor(const Model& instruction) {
  const bool scaled = instruction.scale_block != 0;
  const std::uint32_t f32_result = !scaled && instruction.d == Format::f32 ? 1 : 0;
  const std::uint32_t ue8m0_scales = scaled && instruction.scale == Format::ue8m0 ? 1 : 0;
  return f32_result << 4 | type_code(instruction, instruction.a) << 7 |
         type_code(instruction, instruction.b) << 10 | (tile_cols >> 3) << 17 | ue8m0_scales << 23 |
         (tcgen05_rows >> 4) << 24;
}

}  // namespace tcemu::detail
