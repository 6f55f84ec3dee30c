// The constants with which the vector kernels run a model, and the bounds that make them exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tcemu/model.hpp"

namespace tcemu::detail {

/// The quick path scales by 2^(E + quick_offset) in one float, which must be normal. The offset
/// moves that range down over every GPU's floor.
inline constexpr int quick_offset = 16;

/// The quick path checks its 32-bit sums after each run of products. A run adds at most 2^31, so a
/// sum that has wrapped around is beyond the limit too.
inline constexpr std::size_t quick_run = 16;
inline constexpr std::int32_t quick_max_sum = (1 << 30) - 1;

/// What adds up the terms of an ordinary block.
enum class Adder : std::uint8_t {
  integers,  ///< Of 32 bits.
  floats,    ///< A short window: the sum has at most 22 bits.
  doubles,   ///< A wide one, up to 51.
};

Adder choose_adder(const Model& model);

/// What is left to do once the sum is a float or a double.
struct Ending {
  bool rounds = false;  ///< To D's precision and range.
  bool cuts = false;    ///< Bits beyond `kept`, with a mask.
  Rounding rounding = Rounding::toward_zero;

  bool operator==(const Ending&) const = default;
};

/// How add_ordinary() runs the model.
struct OrdinaryPlan {
  bool possible;
  Adder adder;
  Ending ending;
  int mode;  ///< The processor's rounding mode, as in <cfenv>.
  int floor;
  std::size_t checked_every;  ///< Products between checks of the sum; 0 if it cannot wrap around.
};

struct Plan {
  Rule rule;
  int window;
  int floor;    ///< The model's, or the least exponent of any term if that is higher.
  int c_floor;  ///< The least that a block's exponent can be if c is not zero.
  int c_shift;  ///< Exponents, the floors too, are this much too high until the result is scaled.
  int kept;
  int product_bits;  ///< Rule::grouped: how far below its scales' exponent a term's last place is.
  int min_exponent;  ///< D's.
  int max_exponent;
  Rounding rounding;
  bool truncates_to_f32;  ///< Then the processor's own truncation finishes the block.

  bool general;  ///< Whether blocks that are not ordinary have a vector path too.

  // The quick path is exact within these limits. Beyond them the careful path takes over.
  bool quick;
  int quick_max_exponent;

  OrdinaryPlan ordinary;
};

/// For a block whose c has the given format, and enters times 2^-c_shift. Nothing if only the
/// scalar rule can run the model.
std::optional<Plan> make_plan(const Model& model, Format c, int c_shift = 0);

}  // namespace tcemu::detail
