#include "kernels/plan.hpp"

#include <algorithm>

#include "kernels/packed.hpp"
#include "tcemu/detail/block_rule.hpp"

namespace tcemu::detail {
namespace {

/// Above the magnitude of any block's sum, in units of the window's last bit.
std::int64_t sum_bound(const Model& model) {
  // A significand is at most 2 - 2^-fraction_bits; here in units of 2^-10.
  const auto largest = [](Format format) {
    return std::int64_t{2048} - (1024 >> layout(format).fraction_bits);
  };
  const std::int64_t products = std::min(model.block, model.k) * largest(model.a) * largest(model.b);
  return (ceil_div<std::int64_t>(products, 1 << 20) + 2) << model.window;
}

bool fits_block_kernel(const Model& model, const Plan& plan) {
  // Products are exact in a float, a term fits an int32, and the sum has at most two bits more.
  const bool fits = model.a != Format::f32 && model.b != Format::f32 && model.window <= 29 &&
                    sum_bound(model) <= std::int64_t{1} << 33;
  const bool plain = model.alignment == Rounding::toward_zero && !model.sticky &&
                     !model.normalize_products && !model.flush_subnormals;
  const int most_dropped_bits = plan.min_exponent - plan.kept - (plan.floor - plan.window);
  return fits && plain && (plan.truncates_to_f32 || most_dropped_bits <= 30);
}

bool fits_group_kernel(const Model& model, const Plan& plan) {
  constexpr int length = static_cast<int>(max_groups) * group_size;
  return plan.truncates_to_f32 && model.window <= 35 && model.block == length &&
         model.k % length == 0;
}

}  // namespace

std::optional<Plan> make_plan(const Model& model, Format c) {
  const Layout d = layout(model.d);
  const int scales = model.scale_block == 0 ? 0 : 2 * layout(model.scale).min_exponent();
  const int least_product = layout(model.a).min_exponent() + layout(model.b).min_exponent() + scales;

  Plan plan{};
  plan.rule = model.rule;
  plan.window = model.window;
  plan.c_floor = std::max(model.floor, layout(c).min_exponent());
  plan.floor = std::max(model.floor, std::min(least_product, plan.c_floor));
  plan.kept = kept_bits(model);
  plan.min_exponent = d.min_exponent();
  plan.max_exponent = d.max_exponent();
  plan.rounding = model.rounding;
  plan.truncates_to_f32 = model.d == Format::f32 && model.rounding == Rounding::toward_zero;
  if (model.rule == Rule::grouped) {
    return fits_group_kernel(model, plan) ? std::optional(plan) : std::nullopt;
  }
  if (!fits_block_kernel(model, plan)) {
    return std::nullopt;
  }

  // A sum that has wrapped around 32 bits is at least 2^32 - bound in magnitude.
  const std::int64_t bound = sum_bound(model);
  const std::int64_t max_sum =
      std::min({bound, (std::int64_t{1} << 30) - 1, (std::int64_t{1} << 32) - bound - 1});
  plan.quick = max_sum > 0 && plan.floor + quick_offset >= -126;
  if (plan.quick) {
    const int growth = bit_length(static_cast<std::uint64_t>(max_sum)) - model.window;
    plan.quick_max_sum = static_cast<std::int32_t>(max_sum);
    plan.quick_max_exponent = std::min(126 - quick_offset, plan.max_exponent - growth);
  }
  return plan;
}

}  // namespace tcemu::detail
