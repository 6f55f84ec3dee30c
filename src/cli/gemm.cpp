#include "cli/product.hpp"
#include "cli/terminal.hpp"
#include "io/npy.hpp"
#include "io/output_file.hpp"
#include "text.hpp"

namespace tcemu::cli {

ExitCode run(const GemmArguments& arguments) {
  const Method method = choose_method(arguments.method);
  const ProductArguments& files = arguments.files;
  detail::check_writable(arguments.output);
  const Product product = read_product(files, arguments.method.recipe, method);
  detail::Array d(method.output(), product.shape());

  Progress progress;
  const Status status = detail::at_place(files.a + " times " + files.b, [&] {
    return multiply(
        method, product, product.as_result(d),
        {.threads = files.threads, .progress = [&](double done) { return progress.update(done); }});
  });
  if (status == Status::cancelled) {
    report("interrupted; " + arguments.output + " is unchanged");
    return interrupted;
  }
  detail::write_npy(arguments.output, d, files.bits);
  return success;
}

}  // namespace tcemu::cli
