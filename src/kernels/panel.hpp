// The packed blocks of one side of a tile, for a stretch of K that fits the caches.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "kernels/elementwise.hpp"
#include "kernels/packed.hpp"
#include "tcemu/matrix.hpp"
#include "tcemu/model.hpp"

namespace tcemu::detail {

class Panel;

/// A or B with K along the rows, which makes the two sides alike.
struct Operand {
  ConstMatrixView values;
  ConstMatrixView scales{};
  Rounding rounding = Rounding::nearest_even;
  Overflow overflow = Overflow::inf_or_nan;
  const Panel* packed = nullptr;  ///< All of a B that was packed in advance, block after block.
};

/// Which values of an operand make up a block.
struct BlockSource {
  const Operand* operand;
  std::size_t first;  ///< The k at which the block's instruction starts.
  std::size_t end;    ///< From this k on, values are zero.
  int turn;           ///< The block's place in the instruction.

  bool operator==(const BlockSource&) const = default;
};

/// The model that the tensor core itself runs: any widening is done while packing.
Model after_widening(Model model);

class Panel {
 public:
  /// It holds the format of `side`, laid out as the kernels read `role`.
  Panel(const Model& model, Side side, Side role);

  bool has_room_for(const BlockSource& source) const;

  /// The slot in which pack() will put this block. Asking again gives the same one.
  std::size_t reserve(const BlockSource& source);

  /// Packs the reserved blocks for the columns of `where`, and forgets the reservations.
  void pack(const Region& where);

  /// The packed blocks of one strip, by slot.
  const PackedBlock* strip(std::size_t index) const { return &blocks_[index * slots_]; }

  const BlockSource& source(std::size_t slot) const { return packed_[slot]; }

 private:
  /// The codes of one strip over a stretch of K. Reading so many at once suits the memory system,
  /// and the blocks then copy theirs from here.
  struct Stage {
    const Operand* operand = nullptr;
    Region held;
    std::array<Words, strip_width> codes;
  };

  /// Row k, and those after it up to the next multiple of strip_width.
  const Words* staged_rows(const Operand& operand, std::size_t k, Region strip);
  std::size_t find(const BlockSource& source) const;
  void fill_block(const BlockSource& source, const Region& strip, PackedBlock& block);

  Model model_;
  Format format_;  ///< Before any widening.
  Format widened_;
  Side role_;
  std::size_t longest_;  ///< Values in a block, at most.
  std::size_t groups_;   ///< Rows of scales and exponents in a block, at most.
  std::size_t gap_rows_;
  std::size_t slots_ = 0;
  std::size_t frontier_ = 0;   ///< Every reserved block starts before this k.
  std::vector<Stage> stages_;  ///< One for each operand.
  std::vector<BlockSource> reserved_;
  std::vector<BlockSource> packed_;
  std::vector<PackedBlock> blocks_;
  std::vector<Words> codes_;
  std::vector<Words> scale_codes_;
  std::vector<Lanes<float>> values_;
  std::vector<SignlessRow<float>> signless_floats_;
  std::vector<SignlessRow<double>> signless_doubles_;
  std::vector<Words> gaps_;
  std::vector<Lanes<std::int32_t>> exponents_;
};

}  // namespace tcemu::detail
