// One block of products, added to a patch of accumulators. The rounding mode must be toward zero.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/lanes.hpp"
#include "kernels/packed.hpp"
#include "kernels/plan.hpp"

namespace tcemu::detail {

/// A bit for each element of a patch.
using Undecided = std::array<std::uint64_t, strip_width>;

/// With more products than this, a run of ordinary blocks could overflow a float.
inline constexpr std::size_t longest_run = 2048;

struct BlockPair {
  const PackedBlock* a;
  const PackedBlock* b;
};

/// Rule::block, for a run of ordinary blocks, in the rounding mode that plan.ordinary names. The
/// plan's c_shift applies to the first. Returns false, with `sums` as they were, if a sum is not of
/// ordinary size.
bool add_ordinary(const Plan& plan, std::span<const BlockPair> blocks, Patch& sums, Extent extent);

/// Rule::block, for any values. Where every nonzero product lies 2^127 or more below what its row
/// and column could give, the kernel cannot decide: it leaves c as it is, sets the element's bit,
/// and returns false.
bool add_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                  Extent extent, Undecided& undecided);

/// The same for one row of outputs, each of which has its own lane of A. Both are packed as B is.
bool add_paired_products(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                         Extent extent, Undecided& undecided);

/// Rule::grouped.
void add_groups(const Plan& plan, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                Extent extent);

/// Rule::fma_chain in f32, from the blocks' codes. For this one the mode must be to nearest.
void add_fused(const PackedBlock& a, const PackedBlock& b, Patch& sums, Extent extent);

}  // namespace tcemu::detail
