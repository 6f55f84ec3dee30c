#include "kernels/panel.hpp"

#include <algorithm>

#include "kernels/plan.hpp"
#include "kernels/views.hpp"
#include "tcemu/detail/chain.hpp"

namespace tcemu::detail {
namespace {

/// Values of K in a panel. A strip of A then takes 128 KiB of the second-level cache.
constexpr std::size_t panel_depth = 256;

template <class T>
void grow(std::vector<T>& storage, std::size_t size) {
  storage.resize(std::max(storage.size(), size));
}

template <class T>
T* place_in(std::vector<T>& storage, std::size_t index) {
  return storage.empty() ? nullptr : &storage[index];
}

}  // namespace

Model after_widening(Model model) {
  if (model.widen_to_f16) {
    model.a = model.b = Format::f16;
    model.widen_to_f16 = false;
  }
  return model;
}

Panel::Panel(const Model& model, Side side, Side role)
    : model_(after_widening(model)),
      format_(side == Side::a ? model.a : model.b),
      widened_(side == Side::a ? model_.a : model_.b),
      role_(role),
      longest_(static_cast<std::size_t>(block_length(model, 0))),
      groups_(model.rule == Rule::grouped ? longest_ / group_size : 1),
      gap_rows_(role == Side::a ? longest_ : ceil_div<std::size_t>(longest_, 4)) {}

std::size_t Panel::find(const BlockSource& source) const {
  const bool is_new = source.first + static_cast<std::size_t>(source.turn) >= frontier_;
  const auto place =
      is_new ? reserved_.end() : std::find(reserved_.begin(), reserved_.end(), source);
  return static_cast<std::size_t>(place - reserved_.begin());
}

bool Panel::has_room_for(const BlockSource& source) const {
  return reserved_.size() * longest_ < panel_depth || find(source) < reserved_.size();
}

std::size_t Panel::reserve(const BlockSource& source) {
  const std::size_t slot = find(source);
  if (slot == reserved_.size()) {
    reserved_.push_back(source);
    frontier_ = std::max(frontier_, source.first + static_cast<std::size_t>(source.turn) + 1);
  }
  return slot;
}

void Panel::pack(const Region& where) {
  slots_ = reserved_.size();
  const std::size_t strips = ceil_div(where.cols, strip_width);
  const std::size_t count = strips * slots_;
  grow(blocks_, count + 1);  // strip() takes an address even if there are no slots.
  grow(codes_, count * longest_);
  grow(values_, count * longest_);
  const Adder adder = choose_adder(model_);
  grow(signless_floats_, adder == Adder::floats ? count * longest_ : 0);
  grow(signless_doubles_, adder == Adder::doubles ? count * longest_ : 0);
  grow(gaps_, count * gap_rows_);
  grow(scale_codes_, count * groups_);
  grow(exponents_, 2 * count * groups_);

  for (std::size_t index = 0; index < count; ++index) {
    const BlockSource& source = reserved_[index % slots_];
    Region strip = where;
    strip.col += index / slots_ * strip_width;
    strip.cols = std::min(strip_width, where.col + where.cols - strip.col);

    PackedBlock& block = blocks_[index];
    block = {.length = static_cast<std::size_t>(block_length(model_, source.turn)),
             .codes = &codes_[index * longest_],
             .scale_codes = &scale_codes_[index * groups_],
             .values = &values_[index * longest_],
             .gaps = &gaps_[index * gap_rows_],
             .exponents = &exponents_[2 * index * groups_],
             .signless = {place_in(signless_floats_, index * longest_),
                          place_in(signless_doubles_, index * longest_)}};
    fill_block(source, strip, block);
  }
  packed_.swap(reserved_);
  reserved_.clear();
  frontier_ = 0;
}

const Words* Panel::staged_rows(const Operand& operand, std::size_t k, Region strip) {
  auto stage = std::find_if(stages_.begin(), stages_.end(),
                            [&](const Stage& other) { return other.operand == &operand; });
  if (stage == stages_.end()) {
    stage = stages_.emplace(stage);
    stage->operand = &operand;
  }
  strip.row = k - k % strip_width;
  strip.rows = std::min(strip_width, operand.values.rows - strip.row);
  if (stage->held != strip) {
    stage->held = strip;
    read_rows(operand.values, strip, {format_, operand.rounding, operand.overflow},
              stage->codes.data());
    if (widened_ != format_) {
      convert_words(stage->codes.data(), strip.extent(), format_, {widened_});
    }
  }
  return &stage->codes[k - strip.row];
}

void Panel::fill_block(const BlockSource& source, const Region& strip, PackedBlock& block) {
  const auto k_of = [&](std::size_t i) {
    return source.first +
           static_cast<std::size_t>(product_in_turn(model_, source.turn + static_cast<int>(i)));
  };
  for (std::size_t i = 0, count = 1; i < block.length; i += count) {
    const std::size_t k = k_of(i);
    count = model_.interleaved ? 1 : block.length - i;
    if (k < source.end) {
      count = std::min({count, source.end - k, strip_width - k % strip_width});
      std::copy_n(staged_rows(*source.operand, k, strip), count, &block.codes[i]);
    } else {
      std::fill_n(&block.codes[i], count, Words{});
    }
  }
  for (std::size_t group = 0; group < groups_ && model_.scale_block != 0; ++group) {
    const std::size_t k = k_of(group * group_size);
    block.scale_codes[group] = {};
    if (k < source.end && group * group_size < block.length) {
      const std::size_t row = k / static_cast<std::size_t>(model_.scale_block);
      read_rows(source.operand->scales, {strip.batch, row, strip.col, 1, strip.cols},
                {model_.scale}, &block.scale_codes[group]);
    }
  }
  if (model_.rule == Rule::fma_chain) {
    block.length = std::min(block.length, source.end - source.first);  // Zeros could undo a -0.
  } else {
    pack_block(model_, widened_, role_, strip.cols, block);
  }
}

}  // namespace tcemu::detail
