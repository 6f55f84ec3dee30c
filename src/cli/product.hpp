// The matrices of one product, read from files and fitted to each other.
#pragma once

#include <optional>

#include "cli/matrices.hpp"
#include "cli/method.hpp"

namespace tcemu::cli {

struct Product {
  Matrix a;
  Matrix b;
  std::optional<Matrix> c{};
  std::optional<Matrix> bias{};
  std::optional<Matrix> scale_a{};  ///< Block scales, for a model without a recipe.
  std::optional<Matrix> scale_b{};

  std::size_t rows() const { return a.view().rows; }
  std::size_t cols() const { return b.view().cols; }

  /// As in numpy.matmul: a vector's axis is dropped, and a batch of one serves any other.
  detail::Shape shape() const;

  /// An array of that shape, as matrices.
  MatrixView as_result(detail::Array& d) const;

  std::optional<ConstMatrixView> fitted(const std::optional<Matrix>& addend) const;
};

Product read_product(const ProductArguments& files, const RecipeArguments& recipe,
                     const Method& method);

Status multiply(const Method& method, const Product& product, const MatrixView& d,
                const Execution& execution);

}  // namespace tcemu::cli
