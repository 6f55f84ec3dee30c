// The configurations that identify() searches.
#pragma once

#include <string>
#include <vector>

#include "analysis/sample.hpp"
#include "tcemu/identify.hpp"

namespace tcemu::detail {

/// An architecture, an instruction, a conversion and a recipe, with its own walk along K.
struct Candidate {
  Recipe recipe;
  std::string flags;
  bool quantizes = false;  ///< It quantises floats, which costs a pass over both matrices.
};

/// Those that fit the operands' formats and the options, the most usual first.
std::vector<Candidate> list_candidates(const Operands& operands, const ConstMatrixView& observed,
                                       const IdentifyOptions& options);

/// Another way for a candidate to walk K.
struct Walk {
  int promote;
  int split_k;
  int grain;

  void apply(Recipe& recipe) const;

  /// What must follow the candidate's flags.
  std::string flags(const Recipe& own) const;
};

/// The recipe's own walk comes first.
std::vector<Walk> list_walks(const Recipe& recipe, std::size_t depth, int max_split_k);

/// The flags that choose this built-in model.
std::string model_flags(const Model& model);

}  // namespace tcemu::detail
