// Runs a sequence of tensor-core instructions and ordinary arithmetic over a rectangle of outputs.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/block_kernel.hpp"
#include "kernels/panel.hpp"
#include "kernels/scheduler.hpp"
#include "kernels/trace.hpp"

namespace tcemu::detail {

/// Callers describe the work for one output, in order, as a GPU kernel would do it. The tile
/// queues it until a panel's worth of K is needed, then packs that and runs the queue patch by
/// patch. Each output has a few float registers.
class Tile {
 public:
  using Register = std::size_t;

  /// Works on the registers of the patch at `where`, rounding to nearest.
  using Step = std::function<void(Patch* registers, const Region& where)>;

  /// How outputs meet the lines of A and B.
  enum class Shape : std::uint8_t {
    outer,   ///< Each line of A with each line of B.
    paired,  ///< One row of outputs: line j of A with line j of B. Only for Rule::block.
  };

  Tile(const Model& model, std::size_t registers, Monitor& monitor, Tracer tracer = {},
       Shape shape = Shape::outer);

  /// All of B, for Operand::packed.
  static Panel pack_whole(const Model& model, const Operand& b);

  /// Turns to another rectangle. Registers hold anything until they are set.
  void start(const Region& region);

  void clear(Register target);

  /// A chain of instructions over k from `begin` to `end`, on top of `sum`. For the first of them
  /// `sum` has the format `c`, and is multiplied by a further 2^-shift. The operands must live
  /// until finish().
  void multiply(Register sum, const Operand& a, const Operand& b, std::size_t begin,
                std::size_t end, Format c, int shift = 0);

  void then(Step step);

  /// Runs what is still queued.
  void finish();

 private:
  /// How c enters a block.
  struct Entry {
    Format format;
    int shift;
    std::optional<Plan> plan;
  };

  /// A block, unless it has a step.
  struct Operation {
    Step step{};
    Register sum = 0;
    const Entry* entry = nullptr;
    std::size_t a_slot = 0;
    std::size_t b_slot = 0;
  };

  const Entry& entry(Format c, int shift);
  void queue_block(Register sum, const Entry& entry, const BlockSource& a, const BlockSource& b);
  void run_patch(const Region& where);

  /// Fills run_ with the blocks from `first` on that add_ordinary() can take together.
  void collect_run(std::size_t first, const PackedBlock* a, const PackedBlock* b);
  void run_block(const Entry& entry, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                 Extent extent);
  void run_traced(const Operation& operation, float& sum) const;

  template <class Trace = NoTracer>
  float run_scalar(const Entry& entry, const PackedBlock& a, const PackedBlock& b, std::size_t i,
                   std::size_t j, float c, const Trace& trace = {}) const;

  Model model_;
  std::deque<Entry> entries_;
  std::size_t registers_;  ///< With one more for the products' sum, if c is added late.
  Monitor& monitor_;
  Tracer tracer_;  ///< If there is one, the region is one output.
  Panel a_;
  Panel b_;
  const Panel* packed_b_ = nullptr;  ///< Takes the place of b_.
  std::size_t blocks_queued_ = 0;    ///< Since start(): the next slot of packed_b_.
  Shape shape_;
  Region region_;
  std::vector<Patch> patches_;
  std::vector<Operation> queue_;
  std::vector<BlockPair> run_;
  Undecided undecided_{};
};

}  // namespace tcemu::detail
