// What the benchmark times.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace benchmark {

/// A is M x K, B is K x N and D is M x N, all row-major floats, as SGEMM takes them.
struct Problem {
  std::size_t m;
  std::size_t n;
  std::size_t k;
  std::vector<float> a;
  std::vector<float> b;
  std::vector<float> d;
};

/// Standard normal values, from a fixed seed.
Problem normal_problem(std::size_t m, std::size_t n, std::size_t k);

struct Case {
  std::string name;
  std::function<void(Problem&, int threads)> run;

  /// For a recipe: as many plain products by the same instruction as it holds, to compare with.
  std::function<void(Problem&)> one_product{};
  std::size_t products = 1;
};

/// One for each built-in arithmetic but f64, and one for each kind of recipe. Converting and
/// quantising the inputs is part of the run.
std::vector<Case> all_cases();

}  // namespace benchmark
