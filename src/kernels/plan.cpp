#include "kernels/plan.hpp"

#include <algorithm>
#include <cfenv>

#include "kernels/packed.hpp"
#include "tcemu/detail/block_rule.hpp"

namespace tcemu::detail {
namespace {

/// Above the magnitude of a sum of so many terms, in units of the window's last bit.
std::int64_t sum_bound(const Model& model, int terms) {
  return std::int64_t{4} * terms << model.window;
}

std::int64_t block_bound(const Model& model) {
  return sum_bound(model, std::min(model.block, model.k) + 1);
}

/// The careful path keeps a sixteenth of a large sum, which must stay below 2^30.
constexpr std::int64_t careful_max_sum = std::int64_t{1} << 34;

/// Products are exact in a float, and terms are simply cut.
bool is_plain(const Model& model) {
  return model.a != Format::f32 && model.b != Format::f32 &&
         model.alignment == Rounding::toward_zero && !model.sticky && !model.normalize_products &&
         !model.flush_subnormals;
}

bool fits_block_kernel(const Model& model, const Plan& plan) {
  // With this window a term fits an int32.
  const bool fits = model.window <= 29 && block_bound(model) <= careful_max_sum;
  const int most_dropped_bits =
      plan.min_exponent - plan.kept - (plan.floor - plan.c_shift - plan.window);
  return fits && (plan.truncates_to_f32 || most_dropped_bits <= 30);
}

bool fits_group_kernel(const Model& model, const Plan& plan) {
  constexpr int length = static_cast<int>(max_groups) * group_size;
  return plan.truncates_to_f32 && model.window <= 35 && model.block == length &&
         model.k % length == 0;
}

int processor_mode(Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest_even: return FE_TONEAREST;
    case Rounding::up: return FE_UPWARD;
    case Rounding::down: return FE_DOWNWARD;
    default: return FE_TOWARDZERO;
  }
}

OrdinaryPlan plan_ordinary(const Model& model, Format c, int c_shift) {
  const bool is_f32 = model.d == Format::f32;
  OrdinaryPlan plan{};
  plan.floor = std::max(model.floor, -126);
  plan.adder = choose_adder(model);
  plan.possible = c == model.d && (is_f32 || c_shift == 0) && plan.floor <= 0 &&
                  block_bound(model) < std::int64_t{1} << 51;
  plan.ending.rounds = !is_f32 || model.rounding != Rounding::toward_zero;
  plan.ending.cuts = !plan.ending.rounds;
  plan.ending.rounding = model.rounding;
  plan.mode = FE_DOWNWARD;
  if (plan.adder != Adder::integers) {
    return plan;
  }

  if (block_bound(model) >= std::int64_t{1} << 31) {
    plan.checked_every = std::size_t{1} << (29 - model.window);
  }
  plan.mode = FE_TOWARDZERO;
  if (kept_bits(model) == 23) {  // Converting the sum rounds it. No mode has ties away.
    plan.mode = processor_mode(model.rounding);
    plan.ending =
        model.rounding == Rounding::ties_away ? Ending{.rounding = model.rounding} : Ending{};
  }
  // Rounding to odd needs two bits to spare, and so does adding a half.
  plan.possible = plan.possible && (!plan.ending.rounds || kept_bits(model) <= 21);
  return plan;
}

}  // namespace

Adder choose_adder(const Model& model) {
  if (model.rule != Rule::block) {
    return Adder::integers;
  }
  // These products leave room in a float's range for an offset 2^23 times as large.
  const bool narrow = model.scale_block == 0 && layout(model.a).exponent_bits <= 5 &&
                      layout(model.b).exponent_bits <= 5;
  if (narrow && block_bound(model) < 1 << 22) {
    return Adder::floats;
  }
  // A sum of 2^30 ends a run. With a wider window, normal data would often reach that.
  return model.window <= 26 && block_bound(model) <= careful_max_sum ? Adder::integers
                                                                     : Adder::doubles;
}

std::optional<Plan> make_plan(const Model& model, Format c, int c_shift) {
  const Layout d = layout(model.d);
  const int scales = model.scale_block == 0 ? 0 : 2 * layout(model.scale).min_exponent();
  const int least_product =
      layout(model.a).min_exponent() + layout(model.b).min_exponent() + scales;

  Plan plan{};
  plan.rule = model.rule;
  plan.general = true;
  plan.window = model.window;
  plan.c_floor = std::max(model.floor + c_shift, layout(c).min_exponent());
  plan.floor = std::max(model.floor + c_shift, std::min(least_product + c_shift, plan.c_floor));
  plan.c_shift = c_shift;
  plan.kept = kept_bits(model);
  plan.min_exponent = d.min_exponent();
  plan.max_exponent = d.max_exponent();
  plan.rounding = model.rounding;
  plan.truncates_to_f32 = model.d == Format::f32 && model.rounding == Rounding::toward_zero;
  if (model.rule == Rule::fma_chain) {
    return plan;
  }
  if (model.rule == Rule::grouped) {
    plan.product_bits =
        2 * (layout(Format::e2m1).fraction_bits + layout(model.scale).fraction_bits);
    return fits_group_kernel(model, plan) ? std::optional(plan) : std::nullopt;
  }
  if (!is_plain(model)) {
    return std::nullopt;
  }
  plan.ordinary = plan_ordinary(model, c, c_shift);
  plan.general = fits_block_kernel(model, plan);
  if (!plan.general) {
    return plan.ordinary.possible ? std::optional(plan) : std::nullopt;
  }

  const int length = std::min(model.block, model.k);
  const std::int64_t run_bound = sum_bound(model, std::min(length, static_cast<int>(quick_run)));
  plan.quick = run_bound <= std::int64_t{1} << 31 && plan.floor + quick_offset >= -126;
  const std::int64_t max_sum = std::min<std::int64_t>(block_bound(model), quick_max_sum);
  const int growth = bit_length(static_cast<std::uint64_t>(max_sum)) - model.window;
  plan.quick_max_exponent = std::min(126 - quick_offset, plan.max_exponent - growth);
  return plan;
}

}  // namespace tcemu::detail
