#include "cases.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "recipes/program.hpp"
#include "tcemu/recipe.hpp"
#include "text.hpp"

namespace benchmark {
namespace {

using tcemu::matrix_view;
using tcemu::Model;
using tcemu::detail::concat;

Case model_case(const Model& model) {
  return {concat(model.origin.architecture, " ", model.origin.instruction, " k", model.k, " ",
                 model.a, " -> ", model.d),
          [model](Problem& p, int threads) {
            tcemu::gemm(model, matrix_view(p.a.data(), p.m, p.k), matrix_view(p.b.data(), p.k, p.n),
                        matrix_view(p.d.data(), p.m, p.n), {.execution = {.threads = threads}});
          }};
}

Case recipe_case(const char* name, const char* gpu) {
  const tcemu::Recipe recipe = tcemu::find_recipe(name, gpu);
  Case result{concat(recipe.model.origin.architecture, " recipe ", name),
              [recipe](Problem& p, int threads) {
                tcemu::gemm(recipe, matrix_view(p.a.data(), p.m, p.k),
                            matrix_view(p.b.data(), p.k, p.n), matrix_view(p.d.data(), p.m, p.n),
                            {.execution = {.threads = threads}});
              }};
  if (recipe.model.scale_block == 0 && recipe.model.rule == tcemu::Rule::block) {
    result.one_product = [plain = model_case(recipe.model)](Problem& p) { plain.run(p, 1); };
    result.products =
        tcemu::detail::parse_program(recipe).count(tcemu::detail::Action::Kind::multiply);
  }
  return result;
}

}  // namespace

Problem normal_problem(std::size_t m, std::size_t n, std::size_t k) {
  Problem p{
      m, n, k, std::vector<float>(m * k), std::vector<float>(k * n), std::vector<float>(m * n)};
  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  for (std::vector<float>* values : {&p.a, &p.b}) {
    std::generate(values->begin(), values->end(), [&] { return normal(engine); });
  }
  return p;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  std::set<std::string> seen;
  for (const Model& model : tcemu::built_in_models()) {
    const std::string arithmetic = concat(model.origin.architecture, model.a, model.d,
                                          std::min(model.block, model.k), model.interleaved);
    if (model.a == model.b && model.a != tcemu::Format::f64 && model.scale_block == 0 &&
        seen.insert(arithmetic).second) {
      cases.push_back(model_case(model));
    }
  }
  for (const char* name : {"nvfp4", "mxfp4", "mxfp8", "bf16x9"}) {
    cases.push_back(recipe_case(name, "b200"));
  }
  for (const char* name :
       {"cublas-fp8", "fp8-block", "triton-bf16x3", "xla-bf16x3", "multiword", "fp32"}) {
    cases.push_back(recipe_case(name, "h100"));
  }
  for (const char* name : {"tf32x3", "ootomo-yokota"}) {
    cases.push_back(recipe_case(name, "a100"));
  }
  return cases;
}

}  // namespace benchmark
