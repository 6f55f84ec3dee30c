#include "tcemu/gemm.hpp"

#include <memory>
#include <vector>

#include "kernels/scheduler.hpp"
#include "kernels/tile.hpp"
#include "kernels/views.hpp"
#include "tcemu/dot.hpp"
#include "text.hpp"

namespace tcemu {
namespace detail {
namespace {

struct Product {
  const Model& model;
  Operand a;
  Operand b;
  ConstMatrixView c;
  MatrixView d;

  std::size_t depth() const { return b.values.rows; }
};

void check_scales(const Product& p) {
  if (p.model.scale_block == 0) {
    if (p.a.scales.data != nullptr || p.b.scales.data != nullptr) {
      fail("this model takes no block scales");
    }
    return;
  }
  const std::size_t count = ceil_div(p.depth(), static_cast<std::size_t>(p.model.scale_block));
  check_view("scale_a", p.a.scales.transposed(), p.d.rows, count, p.d.batches);
  check_view("scale_b", p.b.scales, count, p.d.cols, p.d.batches);
  if (p.a.scales.format != p.model.scale || p.b.scales.format != p.model.scale) {
    fail("this model's scales are ", p.model.scale, ", not ", p.a.scales.format, " and ",
         p.b.scales.format);
  }
}

Worker vector_worker(const Product& p, Monitor& monitor) {
  constexpr Tile::Register sum = 0;
  return [&p, tile = std::make_shared<Tile>(p.model, 1, monitor)](const Region& region) {
    tile->start(region);
    tile->then([&p](Patch* registers, const Region& where) {
      read_patch(p.c, where, {p.model.c}, registers[sum]);
    });
    tile->multiply(sum, p.a, p.b, 0, p.depth(), p.model.c);
    tile->then(
        [&p](Patch* registers, const Region& where) { write_patch(registers[sum], where, p.d); });
    tile->finish();
  };
}

/// f64 does not fit the lanes, and goes through dot_bits() an element at a time.
Worker f64_worker(const Product& p, Monitor& monitor) {
  return [&p, &monitor](const Region& region) {
    const auto line = [&](const Operand& from, std::size_t index) {
      return [&from, &region, index](std::size_t k) {
        return convert(read_element(from.values, region.batch, k, index), from.values.format,
                       Format::f64, from.rounding, from.overflow);
      };
    };
    for (std::size_t j = region.col; j < region.col + region.cols; ++j) {
      for (std::size_t i = region.row; i < region.row + region.rows; ++i) {
        const Bits c = convert(read_element(p.c, region.batch, i, j), p.c.format, Format::f64);
        const Bits d = unscaled_dot(p.model, p.depth(), line(p.a, i), line(p.b, j), c);
        write_element(p.d, region.batch, i, j, convert(d, Format::f64, p.d.format));
        monitor.advance(p.depth());
      }
    }
  };
}

}  // namespace
}  // namespace detail

Status gemm(const Model& model, const ConstMatrixView& a, const ConstMatrixView& b,
            const ConstMatrixView& c, const MatrixView& d, const GemmOptions& options) {
  using namespace detail;
  refuse_if(flaw(model));
  check_product(a, b, c, d);
  const Product product{
      model,
      {a.transposed(), options.scale_a.transposed(), options.rounding, options.overflow},
      {b, options.scale_b, options.rounding, options.overflow},
      c,
      d};
  check_scales(product);
  return run_tiles(d, a.cols, options.execution, [&](Monitor& monitor) {
    return (model.d == Format::f64 ? f64_worker : vector_worker)(product, monitor);
  });
}

Status gemm(const Model& model, const ConstMatrixView& a, const ConstMatrixView& b,
            const MatrixView& d, const GemmOptions& options) {
  return gemm(model, a, b, detail::zeros(a.rows, b.cols), d, options);
}

}  // namespace tcemu
