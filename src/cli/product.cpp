#include "cli/product.hpp"

#include "cli/terminal.hpp"
#include "kernels/views.hpp"
#include "text.hpp"

namespace tcemu::cli {

using namespace detail;

Shape Product::shape() const {
  Shape result;
  for (const Matrix* input : {&a, &b, c ? &*c : &a}) {
    if (input->axes() == 3 && (result.empty() || result[0] == 1)) {
      result = {input->array.shape[0]};
    }
  }
  if (a.axes() > 1) {
    result.push_back(rows());
  }
  if (b.axes() > 1) {
    result.push_back(cols());
  }
  return result;
}

MatrixView Product::as_result(Array& d) const {
  const std::size_t matrix_axes = (a.axes() > 1 ? 1U : 0U) + (b.axes() > 1 ? 1U : 0U);
  const MatrixView one{d.bytes.data(), d.format, rows(), cols(),
                       static_cast<std::ptrdiff_t>(cols())};
  return one.batched(d.shape.size() > matrix_axes ? d.shape[0] : 1);
}

std::optional<ConstMatrixView> Product::fitted(const std::optional<Matrix>& addend) const {
  return addend ? std::optional(broadcast(addend->view(), rows(), cols())) : std::nullopt;
}

Product read_product(const ProductArguments& files, const RecipeArguments& recipe,
                     const Method& method) {
  const Model& model = method.model;
  Product p{read_matrix(files.a, method.factor_reading(model.a, files.bits)),
            read_matrix(files.b, method.factor_reading(model.b, files.bits))};
  if (p.a.is_layer && files.transpose_a) {
    fail(files.a, ": a quantised tensor's columns are K, so as A it cannot be transposed");
  }
  if (p.b.is_layer && !files.transpose_b) {
    note(files.b + ": a quantised tensor's columns are K, so B is its transpose");
  }
  // A vector is a row of A and a column of B.
  p.a.transposed = files.transpose_a && p.a.axes() > 1;
  p.b.transposed = files.transpose_b || p.b.axes() == 1 || p.b.is_layer;

  const auto read_addend = [&](const Text& name, std::optional<Matrix>& target) {
    if (name) {
      target = read_matrix(*name, method.addend_reading(files.bits));
      target->transposed = target->axes() == 1 && p.b.axes() == 1;  // Where D is a column.
    }
  };
  read_addend(files.c, p.c);
  read_addend(recipe.bias, p.bias);

  if (!method.recipe && model.scale_block != 0) {
    const Reading reading{{model.scale, method.conversion.rounding, method.conversion.overflow},
                          files.bits};
    p.scale_a = read_matrix(*recipe.scale_a, reading);
    p.scale_b = read_matrix(*recipe.scale_b, reading);
    p.scale_a->transposed = p.a.transposed;
    p.scale_b->transposed = p.b.transposed;
  }
  const QuantizedTensor* weight = p.b.quantized ? &*p.b.quantized : nullptr;
  if (weight != nullptr && (weight->input_scale || weight->input_global_scale) && !p.a.quantized &&
      method.recipe->quantize_a && method.recipe->quantize_a->rule != ScaleRule::nvfp4_vllm) {
    note(files.b +
         ": its calibrated input scale is not used; only the nvfp4-vllm recipe does that");
  }
  return p;
}

Status multiply(const Method& method, const Product& p, const MatrixView& d,
                const Execution& execution) {
  if (method.recipe) {
    return gemm(*method.recipe, p.a.factor(), p.b.factor(), d,
                {p.fitted(p.c), p.fitted(p.bias), execution});
  }
  GemmOptions options{.execution = execution};
  if (p.scale_a && p.scale_b) {
    options.scale_a = p.scale_a->view();
    options.scale_b = p.scale_b->view();
  }
  return gemm(method.model, p.a.view(), p.b.view(),
              p.fitted(p.c).value_or(zeros(p.rows(), p.cols())), d, options);
}

}  // namespace tcemu::cli
