// One block of K, for a strip of A's rows or B's columns, in the form that the kernels read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "kernels/lanes.hpp"
#include "tcemu/model.hpp"

namespace tcemu::detail {

enum class Side : std::uint8_t { a, b };

/// Each lane's values are scaled so that its largest exponent becomes this. Then no product or sum
/// overflows a float, and products stay normal far below the largest, whatever the inputs' range.
inline constexpr int packed_exponent = 56;

/// A gap is how far a value's exponent lies below its lane's largest. Real gaps stop at far_gap,
/// so that a saturating sum of two is zero_gap only if one of the values is zero.
inline constexpr int far_gap = 127;
inline constexpr int zero_gap = 255;

/// A block is *ordinary* if every value, with its scale, is zero or has an exponent in this range.
/// All its lanes then take the top of the range for their largest exponent.
inline constexpr int ordinary_top = 28;
inline constexpr int ordinary_bottom = -35;

/// Under Rule::grouped, the most groups in a block that the kernel takes.
inline constexpr std::size_t max_groups = 4;

/// Under Rule::grouped, values hold their scale, as far as this power of two either way.
inline constexpr int max_folded_exponent = 40;

/// Values with their signs taken out: each magnitude, and a sign bit that is set where the sign
/// differs from the last row's.
template <class T>
struct SignlessRow {
  Lanes<T> magnitudes;
  Lanes<T> flips;
  std::array<float, 16> padding;  ///< Spreads a column over the sets of the cache.
};

struct PackedBlock {
  std::size_t length = 0;        ///< Values in each lane; `codes` and `values` have that many rows.
  Words* codes = nullptr;        ///< The inputs as they came, for the scalar rule.
  Words* scale_codes = nullptr;  ///< A row for every 16 values, or one for the block.
  Lanes<float>* values = nullptr;

  /// Rule::block. On side B, a byte for each value: see GapRow. On side A, a row for each k, with
  /// the byte repeated through a word: processors broadcast a word from memory for free.
  /// Rule::grouped. A row for each group, with a bit set for every nonzero value.
  Words* gaps = nullptr;

  /// Rule::block: each lane's largest exponent, with its scale's. Rule::grouped: a row for each
  /// group with its scale's exponent, then one for each with what the values do not hold of that.
  Lanes<std::int32_t>* exponents = nullptr;

  /// For ordinary blocks: the kind that the model's Adder reads, if either.
  std::tuple<SignlessRow<float>*, SignlessRow<double>*> signless{};

  // Over all lanes, to choose the kernel's path.
  int top = 0;  ///< The largest and the least exponent of the lanes or groups.
  int least_top = 0;

  /// Rule::block: the largest real gap. Rule::grouped: the bits in a lane's sum of squares, counted
  /// from its last place.
  int spread = 0;
  bool has_special = false;
  bool is_ordinary = false;
};

/// Fills in a block from its codes, which have the given format, for at least `width` lanes.
void pack_block(const Model& model, Format format, Side side, std::size_t width,
                PackedBlock& block);

}  // namespace tcemu::detail
