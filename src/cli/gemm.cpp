#include "tcemu/gemm.hpp"

#include "cli/choices.hpp"
#include "cli/matrices.hpp"
#include "cli/terminal.hpp"
#include "io/npy.hpp"
#include "io/output_file.hpp"
#include "kernels/views.hpp"

namespace tcemu::cli {
namespace {

using detail::Array;
using detail::Shape;

/// As in numpy.matmul: a vector's axis is dropped, and a batch of one serves any other.
Shape result_shape(const Matrix& a, const Matrix& b, const Matrix& c) {
  Shape shape;
  for (const Matrix* input : {&a, &b, &c}) {
    if (input->array.shape.size() == 3 && (shape.empty() || shape[0] == 1)) {
      shape = {input->array.shape[0]};
    }
  }
  if (a.array.shape.size() > 1) {
    shape.push_back(a.view().rows);
  }
  if (b.array.shape.size() > 1) {
    shape.push_back(b.view().cols);
  }
  return shape;
}

}  // namespace

ExitCode run(const GemmArguments& arguments) {
  const Model model = choose_model(arguments.model);
  check_block_scales(model, arguments.scale_a, arguments.scale_b);
  detail::check_writable(arguments.output);
  const auto read = [&](const Text& path, Format format, bool transposed) {
    const detail::Conversion conversion = choose_conversion(arguments.conversion, format);
    return Matrix{path ? read_array(*path, conversion, arguments.bits) : Array(format, {}),
                  transposed};
  };
  Matrix a = read(arguments.a, model.a, arguments.transpose_a);
  Matrix b = read(arguments.b, model.b, arguments.transpose_b);
  Matrix c = read(arguments.c, model.c, false);
  // A vector is a row of A and a column of B. Where D is a column, so is C.
  a.transposed = a.transposed && a.array.shape.size() > 1;
  b.transposed = b.transposed || b.array.shape.size() == 1;
  c.transposed = c.array.shape.size() == 1 && b.array.shape.size() == 1;
  const Matrix scale_a = read(arguments.scale_a, model.scale, a.transposed);
  const Matrix scale_b = read(arguments.scale_b, model.scale, b.transposed);

  const std::size_t rows = a.view().rows;
  const std::size_t cols = b.view().cols;
  const Shape shape = result_shape(a, b, c);
  const std::size_t batches = std::max({a.view().batches, b.view().batches, c.view().batches});
  Array d(model.d, shape);
  const MatrixView d_view =
      MatrixView{d.bytes.data(), d.format, rows, cols, static_cast<std::ptrdiff_t>(cols)}.batched(
          d.bytes.empty() && rows * cols != 0 ? 0 : batches);

  Progress progress;
  const detail::Conversion conversion = choose_conversion(arguments.conversion, model.a);
  GemmOptions options{conversion.rounding, conversion.overflow};
  if (model.scale_block != 0) {
    options.scale_a = scale_a.view();
    options.scale_b = scale_b.view();
  }
  options.execution = {.threads = arguments.threads,
                       .progress = [&](double done) { return progress.update(done); }};
  const Status status = detail::at_place(arguments.a + " times " + arguments.b, [&] {
    return gemm(model, a.view(), b.view(), broadcast(c.view(), rows, cols), d_view, options);
  });
  if (status == Status::cancelled) {
    report("interrupted; " + arguments.output + " is unchanged");
    return interrupted;
  }
  detail::write_npy(arguments.output, d, arguments.bits);
  return success;
}

}  // namespace tcemu::cli
