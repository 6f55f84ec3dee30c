#include "kernels/tile.hpp"

#include <algorithm>
#include <cfenv>
#include <utility>

#include "floats.hpp"
#include "kernels/views.hpp"
#include "tcemu/detail/chain.hpp"

namespace tcemu::detail {

namespace {

/// An FMA chain has no blocks. It is cut into some all the same, so that it can be packed.
Model with_blocks(Model model) {
  if (model.rule == Rule::fma_chain) {
    model.k = model.block = 32;
  }
  return model;
}

}  // namespace

Tile::Tile(const Model& model, std::size_t registers, Monitor& monitor, Tracer tracer)
    : model_(after_widening(with_blocks(model))),
      registers_(registers + (model.late_c ? 1 : 0)),
      monitor_(monitor),
      tracer_(std::move(tracer)),
      a_(with_blocks(model), Side::a),
      b_(with_blocks(model), Side::b) {}

void Tile::start(const Region& region) {
  region_ = region;
  const std::size_t count = ceil_div(region.rows, strip_width) * ceil_div(region.cols, strip_width);
  patches_.resize(std::max(patches_.size(), count * registers_));
}

void Tile::clear(Register target) {
  then([target](Patch* registers, const Region& where) {
    std::fill_n(registers[target].begin(), where.rows, Lanes<float>{});
  });
}

void Tile::multiply(Register sum, const Operand& a, const Operand& b, std::size_t begin,
                    std::size_t end, Format c, int shift) {
  const Register target = model_.late_c ? registers_ - 1 : sum;
  const Entry& within = entry(model_.d, 0);
  const Entry& between = entry(model_.d, model_.c_shift);
  const Entry& at_first = model_.late_c ? within : entry(c, model_.c_shift + shift);
  for (std::size_t first = begin; first < end; first += static_cast<std::size_t>(model_.k)) {
    if (model_.late_c) {
      clear(target);
    }
    for (int turn = 0; turn < model_.k; turn += block_length(model_, turn)) {
      const Entry& how = turn != 0 ? within : first != begin ? between : at_first;
      queue_block(target, how, {&a, first, end, turn}, {&b, first, end, turn});
    }
    if (model_.late_c) {
      // A float has more than twice the bits of f16 or bf16, so rounding twice does no harm.
      then([this, sum](Patch* registers, const Region& where) {
        add_patch(registers[sum], registers[registers_ - 1], where.extent());
        round_patch(registers[sum], where.extent(), model_.d);
      });
    }
  }
}

void Tile::then(Step step) { queue_.push_back({.step = std::move(step)}); }

const Tile::Entry& Tile::entry(Format c, int shift) {
  for (const Entry& known : entries_) {
    if (known.format == c && known.shift == shift) {
      return known;
    }
  }
  return entries_.emplace_back(Entry{c, shift, make_plan(model_, c, shift)});
}

void Tile::queue_block(Register sum, const Entry& entry, const BlockSource& a,
                       const BlockSource& b) {
  if (!a_.has_room_for(a) || !b_.has_room_for(b)) {
    finish();
  }
  queue_.push_back({.sum = sum, .entry = &entry, .a_slot = a_.reserve(a), .b_slot = b_.reserve(b)});
}

void Tile::finish() {
  a_.pack(region_.transposed());
  b_.pack(region_);
  for_each_patch(region_, [this](const Region& where) { run_patch(where); });
  queue_.clear();
}

void Tile::run_patch(const Region& where) {
  const std::size_t a_strip = (where.row - region_.row) / strip_width;
  const std::size_t b_strip = (where.col - region_.col) / strip_width;
  Patch* registers =
      &patches_[(a_strip * ceil_div(region_.cols, strip_width) + b_strip) * registers_];

  int mode = FE_TONEAREST;
  const auto use_mode = [&mode](int wanted) {
    if (std::exchange(mode, wanted) != wanted) {
      std::fesetround(wanted);
    }
  };
  std::size_t products = 0;
  for (const Operation& operation : queue_) {
    use_mode(operation.step || model_.rule == Rule::fma_chain ? FE_TONEAREST : FE_TOWARDZERO);
    if (operation.step) {
      operation.step(registers, where);
    } else if (tracer_ && model_.rule != Rule::fma_chain) {
      use_mode(FE_TONEAREST);
      run_traced(operation, registers[operation.sum][0][0]);
    } else {
      const PackedBlock& a = a_.strip(a_strip)[operation.a_slot];
      const PackedBlock& b = b_.strip(b_strip)[operation.b_slot];
      run_block(*operation.entry, a, b, registers[operation.sum], where.extent());
      products += a.length;
    }
  }
  use_mode(FE_TONEAREST);
  monitor_.advance(products * where.rows * where.cols);
}

void Tile::run_block(const Entry& entry, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                     Extent extent) {
  if (!entry.plan) {
    undecided_.fill(~std::uint64_t{0});
  } else if (model_.rule == Rule::fma_chain) {
    add_fused(a, b, sums, extent);
    return;
  } else if (model_.rule == Rule::grouped) {
    add_groups(*entry.plan, a, b, sums, extent);
    return;
  } else if (add_products(*entry.plan, a, b, sums, extent, undecided_)) {
    return;
  }
  for (std::size_t i = 0; i < extent.rows; ++i) {
    for (std::size_t j = 0; j < extent.cols && undecided_[i] >> j != 0; ++j) {
      if ((undecided_[i] >> j & 1) != 0) {
        sums[i][j] = run_scalar(entry, a, b, i, j, sums[i][j]);
      }
    }
  }
  undecided_.fill(0);
}

void Tile::run_traced(const Operation& operation, float& sum) const {
  TracedBlock block{a_.source(operation.a_slot), b_.source(operation.b_slot)};
  const auto trace = [&block](const Term& term, int exponent, std::int64_t halves) {
    block.exponent = exponent;
    block.addends.push_back({term.value, halves});
  };
  block.result = sum = run_scalar(*operation.entry, a_.strip(0)[operation.a_slot],
                                  b_.strip(0)[operation.b_slot], 0, 0, sum, trace);
  tracer_(block);
}

template <class Trace>
float Tile::run_scalar(const Entry& entry, const PackedBlock& a, const PackedBlock& b,
                       std::size_t i, std::size_t j, float c, const Trace& trace) const {
  const Term addend = shifted_down(
      read_term(layout(entry.format), to_bits(c, entry.format), model_.flush_subnormals),
      entry.shift);
  const Bits d = add_block(
      model_, addend, static_cast<int>(a.length),
      [&](int k) {
        const int group = model_.rule == Rule::grouped ? k / group_size : 0;
        return Factors{a.codes[k][i], b.codes[k][j], a.scale_codes[group][i],
                       b.scale_codes[group][j]};
      },
      trace);
  return to_float(d, model_.d);
}

}  // namespace tcemu::detail
