#include <memory>

#include "kernels/float_environment.hpp"
#include "kernels/views.hpp"
#include "recipes/check.hpp"
#include "recipes/walker.hpp"
#include "text.hpp"

namespace tcemu {
namespace detail {
namespace {

/// Neither an instruction nor a promotion may straddle two blocks of scales.
void check_alignment(const Job& job, std::size_t depth) {
  const Recipe& recipe = job.recipe;
  const bool in_hardware = recipe.model.scale_block != 0;
  if (!in_hardware && recipe.scaling == Scaling::epilogue) {
    return;
  }
  const auto unit =
      static_cast<std::size_t>(in_hardware ? recipe.model.scale_block : recipe.promote);
  for (const Input* input : {&job.a, &job.b}) {
    if (input->block_length % unit != 0 && input->block_length < depth) {
      fail("scales for every ", input->block_length, " values do not fit promotion every ", unit);
    }
  }
  for (const Slice& slice : job.slices) {
    const Stretch first = slice.from(0);
    const bool cut_short = first.end < depth && first.end % unit != 0;
    if ((first.first % unit != 0 && first.first < depth) || cut_short ||
        (recipe.staged && !in_hardware)) {
      fail("with block scales, slices and tiles must start at multiples of ", unit,
           ", and promotion cannot be staged");
    }
  }
}

std::optional<float> calibrated_global_scale(const Factor& weight) {
  const QuantizedTensor* tensor = weight.quantized;
  if (tensor == nullptr) {
    return std::nullopt;
  }
  return tensor->input_scale ? 1 / *tensor->input_scale : tensor->input_global_scale;
}

std::optional<ConstMatrixView> batch_of(const std::optional<ConstMatrixView>& view,
                                        std::size_t batch) {
  return view ? std::optional(one_batch(*view, batch)) : std::nullopt;
}

}  // namespace
}  // namespace detail

Status gemm(const Recipe& recipe, const Factor& a, const Factor& b, const MatrixView& d,
            const RecipeOptions& options) {
  using namespace detail;
  check_recipe(recipe);
  const ConstMatrixView a_shape = by_lines(a, Side::a).transposed();
  const ConstMatrixView b_shape = by_lines(b, Side::b);
  check_product(a_shape, b_shape, options.c.value_or(zeros(a_shape.rows, b_shape.cols)), d);
  if (options.bias) {
    check_view("bias", *options.bias, d.rows, d.cols, d.batches);
  }
  if (options.c && recipe.epilogue == Epilogue::accumulator && recipe.equilibrate) {
    fail("C cannot be the accumulator of equilibrated inputs");
  }
  const std::size_t depth = a_shape.cols;
  const Program program = parse_program(recipe);
  const std::vector<Slice> slices = make_slices(recipe, depth);

  std::size_t batch = 0;
  Execution execution = options.execution;
  if (execution.progress) {
    execution.progress = [&](double done) {
      return options.execution.progress((static_cast<double>(batch) + done) /
                                        static_cast<double>(d.batches));
    };
  }
  Input a_input;
  Input b_input;
  for (; batch < d.batches; ++batch) {
    {
      const FloatEnvironment standard;
      if (batch == 0 || a_shape.batches > 1) {
        a_input =
            prepare_input(recipe, a, Side::a, batch, execution.threads, calibrated_global_scale(b));
      }
      if (batch == 0 || b_shape.batches > 1) {
        b_input = prepare_input(recipe, b, Side::b, batch, execution.threads);
      }
    }
    const Job job{recipe,
                  program,
                  slices,
                  a_input,
                  b_input,
                  batch_of(options.c, batch),
                  batch_of(options.bias, batch),
                  one_batch(d, batch)};
    check_alignment(job, depth);
    const auto make_worker = [&job](Monitor& monitor) -> Worker {
      return [walker = std::make_shared<Walker>(job, monitor)](const Region& tile) {
        walker->run(tile);
      };
    };
    if (run_tiles(job.d, depth * program.count(Action::Kind::multiply), execution, make_worker) ==
        Status::cancelled) {
      return Status::cancelled;
    }
  }
  return Status::done;
}

}  // namespace tcemu
