#include "kernels/scheduler.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

#include "kernels/float_environment.hpp"
#include "kernels/views.hpp"
#include "text.hpp"

namespace tcemu::detail {
namespace {

constexpr int max_threads = 1024;
constexpr std::chrono::milliseconds report_interval{50};

Range resolve(const char* what, Range range, std::size_t size) {
  const std::size_t end = range.end == SIZE_MAX ? size : range.end;
  if (range.begin > end || end > size) {
    fail(what, " ", range.begin, ":", end, " do not lie within D's ", size);
  }
  return {range.begin, end};
}

std::size_t choose_threads(int wanted, double products) {
  if (wanted < 0 || wanted > max_threads) {
    fail("threads must be from 0 to ", max_threads, ", not ", wanted);
  }
  if (wanted > 0) {
    return static_cast<std::size_t>(wanted);
  }
  constexpr double products_per_thread = 4e6;  // A few times what starting one costs.
  static const double processors = std::max(1U, std::thread::hardware_concurrency());
  return static_cast<std::size_t>(std::clamp(products / products_per_thread, 1.0, processors));
}

/// Each tile packs its own inputs, so large tiles waste least, but threads need enough to share.
class Tiling {
 public:
  Tiling(Range rows, Range cols, std::size_t batches, std::size_t threads)
      : rows_{rows}, cols_{cols}, batches_(batches) {
    while (threads > 1 && count() < 4 * threads) {
      Axis& longer = rows_.size >= cols_.size ? rows_ : cols_;
      if (longer.size <= (count() < threads ? strip_width : 4 * strip_width)) {
        break;
      }
      longer.cut(2 * longer.count());
    }
  }

  std::size_t count() const { return batches_ * rows_.count() * cols_.count(); }

  Region tile(std::size_t index) const {
    const Range cols = cols_.part(index % cols_.count());
    const Range rows = rows_.part(index / cols_.count() % rows_.count());
    return {index / cols_.count() / rows_.count(), rows.begin, cols.begin, rows.end - rows.begin,
            cols.end - cols.begin};
  }

 private:
  struct Axis {
    static constexpr std::size_t largest = 1024;

    explicit Axis(Range all) : range(all) { cut(ceil_div(length(), largest)); }
    std::size_t length() const { return range.end - range.begin; }
    std::size_t count() const { return ceil_div(length(), size); }
    void cut(std::size_t parts) { size = round_up(ceil_div(length(), parts), strip_width); }
    Range part(std::size_t i) const {
      return {range.begin + i * size, std::min(range.end, range.begin + (i + 1) * size)};
    }

    Range range;
    std::size_t size = 0;
  };

  Axis rows_;
  Axis cols_;
  std::size_t batches_;
};

/// What the threads of one product share.
class Run final : public Monitor {
 public:
  Run(const Execution& execution, double products, const Tiling& tiling)
      : progress_(execution.progress), products_(products), tiling_(tiling) {}

  void work(const std::function<Worker(Monitor&)>& make_worker) {
    const FloatEnvironment standard;
    try {
      const Worker worker = make_worker(*this);
      for (std::size_t i = next_tile_++; i < tiling_.count() && !stopped_; i = next_tile_++) {
        worker(tiling_.tile(i));
      }
    } catch (const Stop&) {
      return;
    } catch (...) {
      stopped_ = true;
      throw;
    }
  }

  void advance(std::size_t products) override {
    if (progress_) {
      done_.fetch_add(products, std::memory_order_relaxed);
      if (std::this_thread::get_id() == caller_ && std::chrono::steady_clock::now() >= due_) {
        report();
      }
    }
    if (stopped_) {
      throw Stop{};
    }
  }

  /// On the calling thread only. The callback gets the caller's floating-point environment.
  void report() {
    if (!progress_ || stopped_) {
      return;
    }
    // Padding counts as work done, so the share is capped; 1 is kept for the end.
    const double share = std::min(static_cast<double>(done_) / std::max(products_, 1.0), 0.999);
    const FloatEnvironment callers(environment_.saved());
    try {
      if (!progress_(share)) {
        stopped_ = true;
      }
    } catch (...) {
      stopped_ = true;
      throw;
    }
    due_ = std::chrono::steady_clock::now() + report_interval;
  }

  bool stopped() const { return stopped_; }

 private:
  struct Stop {};

  const FloatEnvironment environment_;
  const std::function<bool(double)>& progress_;
  const double products_;
  const Tiling& tiling_;
  const std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point due_;
  std::atomic<std::size_t> next_tile_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<bool> stopped_ = false;
};

bool run_to_end(Run& run, std::size_t threads, const std::function<Worker(Monitor&)>& make_worker) {
  run.report();
  std::vector<std::future<void>> helpers;  // Their destructors wait.
  try {
    while (helpers.size() + 1 < threads) {
      helpers.push_back(std::async(std::launch::async, [&] { run.work(make_worker); }));
    }
  } catch (const std::system_error&) {
    // The system has no more threads to give. Those that did start share all the tiles.
  }
  run.work(make_worker);
  for (std::future<void>& helper : helpers) {
    while (helper.wait_for(report_interval) == std::future_status::timeout) {
      run.report();
    }
    helper.get();
  }
  return !run.stopped();
}

}  // namespace

Status run_tiles(const ConstMatrixView& d, std::size_t depth, const Execution& execution,
                 const std::function<Worker(Monitor&)>& make_worker) {
  const Range rows = resolve("rows", execution.rows, d.rows);
  const Range cols = resolve("columns", execution.cols, d.cols);
  const std::size_t outputs = d.batches * (rows.end - rows.begin) * (cols.end - cols.begin);
  const double products = static_cast<double>(outputs) * static_cast<double>(depth);
  const std::size_t threads = choose_threads(execution.threads, products);
  if (outputs != 0) {
    const Tiling tiling(rows, cols, d.batches, threads);
    Run run(execution, products, tiling);
    if (!run_to_end(run, std::min(threads, tiling.count()), make_worker)) {
      return Status::cancelled;
    }
  }
  if (execution.progress) {
    execution.progress(1);
  }
  return Status::done;
}

void for_each_index(std::size_t count, int threads, const std::function<bool(double)>& progress,
                    const std::function<void(std::size_t)>& visit) {
  constexpr std::size_t products_per_visit = 100000;
  const auto make_worker = [&](Monitor& monitor) -> Worker {
    return [&](const Region& tile) {
      visit(tile.batch);
      monitor.advance(products_per_visit);
    };
  };
  if (run_tiles({.rows = 1, .cols = 1, .batches = count}, products_per_visit,
                {.threads = threads, .progress = progress}, make_worker) == Status::cancelled) {
    throw Cancelled();
  }
}

void for_each_patch_of(const ConstMatrixView& matrix, int threads,
                       const std::function<void(const Region&)>& visit) {
  constexpr std::size_t products_per_element = 16;  // What a visit costs, roughly.
  const auto visit_columns = [&](const Region& tile) {
    const Region columns{0, 0, tile.col, matrix.rows, tile.cols};
    if (matrix.col_stride == 1) {
      for_each_patch(columns, visit);
    } else {  // Down each strip, which is then the order in memory.
      for_each_patch(columns.transposed(), [&](const Region& patch) { visit(patch.transposed()); });
    }
  };
  run_tiles({.rows = 1, .cols = matrix.cols}, matrix.rows * products_per_element,
            {.threads = threads}, [&](Monitor&) { return visit_columns; });
}

}  // namespace tcemu::detail
