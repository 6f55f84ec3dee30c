#include "cases.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "tcemu/gemm.hpp"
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
  return cases;
}

}  // namespace benchmark
