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

/// Products are exact in a float, and terms are simply cut.
bool is_plain(const Model& model) {
  return model.a != Format::f32 && model.b != Format::f32 &&
         model.alignment == Rounding::toward_zero && !model.sticky && !model.normalize_products &&
         !model.flush_subnormals;
}

bool fits_block_kernel(const Model& model, const Plan& plan) {
  // A term fits an int32, and the sum has at most two bits more.
  const bool fits = model.window <= 29 &&
                    sum_bound(model, std::min(model.block, model.k) + 1) <= std::int64_t{1} << 33;
  const int most_dropped_bits =
      plan.min_exponent - plan.kept - (plan.floor - plan.c_shift - plan.window);
  return fits && (plan.truncates_to_f32 || most_dropped_bits <= 30);
}

bool fits_group_kernel(const Model& model, const Plan& plan) {
  constexpr int length = static_cast<int>(max_groups) * group_size;
  return plan.truncates_to_f32 && model.window <= 35 && model.block == length &&
         model.k % length == 0;
}

OrdinaryPlan plan_ordinary(const Model& model, Format c, int c_shift) {
  const int length = std::min(model.block, model.k);
  const std::int64_t bound = sum_bound(model, length + 1);
  OrdinaryPlan plan{};
  plan.floor = std::max(model.floor, -126);
  plan.short_window = has_short_window(model);
  plan.wide = model.window > 27;
  if (!plan.wide && bound >= std::int64_t{1} << 31) {
    plan.checked_every = std::size_t{1} << (29 - model.window);
  }

  const bool is_f32 = model.d == Format::f32;
  const bool by_conversion = !plan.short_window && kept_bits(model) == 23;
  plan.mode = plan.short_window ? FE_DOWNWARD : FE_TOWARDZERO;
  if (by_conversion && model.rounding == Rounding::nearest_even) {
    plan.mode = FE_TONEAREST;
  } else if (by_conversion &&
             (model.rounding == Rounding::up || model.rounding == Rounding::down)) {
    plan.mode = model.rounding == Rounding::up ? FE_UPWARD : FE_DOWNWARD;
  } else if (!by_conversion) {
    plan.rounds = !is_f32 || model.rounding != Rounding::toward_zero;
  }
  // Rounding to odd needs two bits to spare, and so does adding a half.
  plan.possible = c == model.d && (is_f32 || c_shift == 0) &&
                  (!plan.wide || (bound < std::int64_t{1} << 48 && length < 127)) &&
                  plan.floor <= 0 && (!plan.rounds || kept_bits(model) <= 21);
  return plan;
}

}  // namespace

bool has_short_window(const Model& model) {
  return model.rule == Rule::block && model.scale_block == 0 && model.window < 22 &&
         layout(model.a).exponent_bits <= 5 && layout(model.b).exponent_bits <= 5 &&
         sum_bound(model, std::min(model.block, model.k) + 1) < 1 << 22;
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
  const std::int64_t max_sum = std::min<std::int64_t>(sum_bound(model, length + 1), quick_max_sum);
  const int growth = bit_length(static_cast<std::uint64_t>(max_sum)) - model.window;
  plan.quick_max_exponent = std::min(126 - quick_offset, plan.max_exponent - growth);
  return plan;
}

}  // namespace tcemu::detail
