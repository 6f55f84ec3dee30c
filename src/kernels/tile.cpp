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

Tile::Tile(const Model& model, std::size_t registers, Monitor& monitor, Tracer tracer, Shape shape)
    : model_(after_widening(with_blocks(model))),
      registers_(registers + (model.late_c ? 1 : 0)),
      monitor_(monitor),
      tracer_(std::move(tracer)),
      a_(with_blocks(model), Side::a, shape == Shape::paired ? Side::b : Side::a),
      b_(with_blocks(model), Side::b, Side::b),
      shape_(shape) {}

Panel Tile::pack_whole(const Model& plain, const Operand& b) {
  const Model model = with_blocks(plain);
  Panel panel(model, Side::b, Side::b);
  for (std::size_t first = 0; first < b.values.rows; first += static_cast<std::size_t>(model.k)) {
    for (int turn = 0; turn < model.k; turn += block_length(model, turn)) {
      panel.reserve({&b, first, b.values.rows, turn});
    }
  }
  panel.pack({.cols = b.values.cols});
  return panel;
}

void Tile::start(const Region& region) {
  region_ = region;
  blocks_queued_ = 0;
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
  packed_b_ = b.operand->packed;
  const std::size_t b_slot = packed_b_ != nullptr ? blocks_queued_++ : b_.reserve(b);
  queue_.push_back({.sum = sum, .entry = &entry, .a_slot = a_.reserve(a), .b_slot = b_slot});
}

void Tile::finish() {
  a_.pack(shape_ == Shape::paired ? region_ : region_.transposed());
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
  const PackedBlock* a = a_.strip(shape_ == Shape::paired ? b_strip : a_strip);
  const PackedBlock* b =
      packed_b_ != nullptr ? packed_b_->strip(where.col / strip_width) : b_.strip(b_strip);
  std::size_t products = 0;
  for (std::size_t i = 0, end = 0; i < queue_.size(); i = end) {
    const Operation& first = queue_[i];
    collect_run(i, a, b);
    end = i + std::max<std::size_t>(run_.size(), 1);
    if (first.step) {
      use_mode(FE_TONEAREST);
      first.step(registers, where);
      continue;
    }
    Patch& sums = registers[first.sum];
    products += (end - i) * a[first.a_slot].length;
    if (tracer_ && model_.rule != Rule::fma_chain) {
      use_mode(FE_TONEAREST);
      run_traced(first, sums[0][0]);
      continue;
    }
    if (!run_.empty()) {
      use_mode(first.entry->plan->ordinary.mode);
      if (add_ordinary(*first.entry->plan, run_, sums, where.extent())) {
        continue;
      }
    }
    use_mode(model_.rule == Rule::fma_chain ? FE_TONEAREST : FE_TOWARDZERO);
    for (const Operation& block : std::span(queue_).subspan(i, end - i)) {
      run_block(*block.entry, a[block.a_slot], b[block.b_slot], sums, where.extent());
    }
  }
  use_mode(FE_TONEAREST);
  monitor_.advance(products * where.rows * where.cols);
}

void Tile::collect_run(std::size_t first, const PackedBlock* a, const PackedBlock* b) {
  run_.clear();
  for (const Operation& next : std::span(queue_).subspan(first)) {
    if (next.step || tracer_ || shape_ == Shape::paired) {
      return;
    }
    const std::optional<Plan>& plan = next.entry->plan;
    const bool continues = next.sum == queue_[first].sum && next.entry->shift == 0 &&
                           run_.size() * a[next.a_slot].length < longest_run;
    if (!plan || !plan->ordinary.possible || !a[next.a_slot].is_ordinary ||
        !b[next.b_slot].is_ordinary || (!run_.empty() && !continues)) {
      return;
    }
    run_.push_back({&a[next.a_slot], &b[next.b_slot]});
  }
}

void Tile::run_block(const Entry& entry, const PackedBlock& a, const PackedBlock& b, Patch& sums,
                     Extent extent) {
  if (!entry.plan || !entry.plan->general) {
    undecided_.fill(~std::uint64_t{0});
  } else if (model_.rule == Rule::fma_chain) {
    add_fused(a, b, sums, extent);
    return;
  } else if (model_.rule == Rule::grouped) {
    add_groups(*entry.plan, a, b, sums, extent);
    return;
  } else if ((shape_ == Shape::paired ? add_paired_products : add_products)(*entry.plan, a, b, sums,
                                                                            extent, undecided_)) {
    return;
  }
  for (std::size_t i = 0; i < extent.rows; ++i) {
    for (std::size_t j = 0; j < extent.cols && undecided_[i] >> j != 0; ++j) {
      if ((undecided_[i] >> j & 1) != 0) {
        sums[i][j] = run_scalar(entry, a, b, shape_ == Shape::paired ? j : i, j, sums[i][j]);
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
