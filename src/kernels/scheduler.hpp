// Cuts D into tiles, deals them to threads, and reports progress. K is never cut, so results do
// not depend on how this is done.
#pragma once

#include <cstddef>
#include <functional>

#include "kernels/lanes.hpp"
#include "tcemu/gemm.hpp"

namespace tcemu::detail {

class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Counts products as done. If the run has been cancelled, it leaves by an exception.
  virtual void advance(std::size_t products) = 0;
};

using Worker = std::function<void(const Region& tile)>;

/// Each thread makes one worker, and runs it in the default floating-point environment. `depth` is
/// the number of products in an output. An exception in any thread is rethrown here.
Status run_tiles(const ConstMatrixView& d, std::size_t depth, const Execution& execution,
                 const std::function<Worker(Monitor&)>& make_worker);

/// Visits each patch of one matrix, in the default floating-point environment. Threads share the
/// columns, so the patches of one strip are visited in order by one of them.
void for_each_patch_of(const ConstMatrixView& matrix, int threads,
                       const std::function<void(const Region&)>& visit);

/// Calls `visit` with 0 .. count-1, from several threads. Throws Cancelled if `progress` asks to
/// stop.
void for_each_index(std::size_t count, int threads, const std::function<bool(double)>& progress,
                    const std::function<void(std::size_t)>& visit);

}  // namespace tcemu::detail
