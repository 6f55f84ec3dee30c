// The command line: which flags there are, and where their values go.
#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>
#include <new>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace tcemu::cli {
namespace {

/// Unlike CLI11's own support for std::optional, this keeps an empty value apart from none.
template <class T>
CLI::Option* option(CLI::App& app, const char* names, std::optional<T>& target, const char* kind,
                    const char* help) {
  return app
      .add_option_function<T>(
          names, [&target](const T& value) { target = value; }, help)
      ->type_name(kind);
}

void declare(CLI::App& app, ModelArguments& m) {
  option(app, "--gpu", m.gpu, "NAME", "A card, an architecture or an sm_ number: h100, ada, sm_80");
  option(app, "--type", m.type, "A[,B]", "Input format, or a pair such as e4m3,e5m2 (default f16)");
  option(app, "--acc", m.acc, "[C,]D", "Accumulator format (default f32); f16,f32 for an f16 C");
  option(app, "--instruction", m.instruction, "NAME",
         "mma, wmma, wgmma or tcgen05 (default: as in the vendor's GEMMs)");
  option(app, "--k", m.k, "N", "Products per instruction");
  option(app, "--scale", m.scale, "FORMAT", "A block-scaled instruction: ue4m3 or ue8m0");
  option(app, "--scale-block", m.scale_block, "N", "Values per block scale: 16 or 32");
}

void declare(CLI::App& app, ModelArguments& m, ConversionArguments& c) {
  declare(app, m);
  option(app, "--model", m.file, "FILE", "A custom model in TOML, in place of --gpu");
  option(app, "--convert", c.rounding, "MODE",
         "How values are rounded: nearest-even (default), ties-away, toward-zero, up, down");
  option(app, "--overflow", c.overflow, "MODE",
         "What a value out of range becomes: inf-or-nan (default) or saturate");
}

void declare(CLI::App& app, DotArguments& d) {
  app.add_option("-a", d.a, "Values (-2, 0.1, 2^-12, 0x1p-3) or bit patterns (0x3c00)")
      ->required()
      ->type_name("LIST");
  app.add_option("-b", d.b, "As many as in -a")->required()->type_name("LIST");
  app.add_option("-c", d.c, "The accumulator (default 0)")->type_name("VALUE");
  declare(app, d.model, d.conversion);
  option(app, "--scale-a", d.scale_a, "LIST", "With --scale: A's block scales");
  option(app, "--scale-b", d.scale_b, "LIST", "With --scale: B's block scales");
  app.add_flag("--json", d.json, "Print JSON");
  app.footer("--gpu all prints a row for each architecture.");
}

void declare(CLI::App& app, GemmArguments& g) {
  app.add_option("A", g.a, "M x K, or a batch of them")->required()->type_name("FILE");
  app.add_option("B", g.b, "K x N, or a batch of them")->required()->type_name("FILE");
  option(app, "-c", g.c, "FILE", "The first accumulator: M x N, one row or one column");
  app.add_option("-o,--output", g.output, "Where D goes, as .npy")->required()->type_name("FILE");
  declare(app, g.model, g.conversion);
  option(app, "--scale-a", g.scale_a, "FILE", "With --scale: A's block scales");
  option(app, "--scale-b", g.scale_b, "FILE", "With --scale: B's block scales");
  app.add_flag("--transpose-a", g.transpose_a, "The file holds A as K x M");
  app.add_flag("--transpose-b", g.transpose_b, "The file holds B as N x K");
  app.add_flag("--bits", g.bits, "Arrays in and out hold bit patterns as unsigned integers");
  app.add_option("--threads", g.threads, "Default: all processors")->check(CLI::Range(0, 1024));
}

void declare(CLI::App& app, VerifyArguments& v) {
  app.add_option("PATH", v.paths, ".tcv files, folders of them, or the paper's model_validation")
      ->required();
  option(app, "--model", v.model_file, "FILE", "Check this custom model, not the file's GPU");
  app.add_option("--show", v.shown, "Mismatches to show in full for each file (default 3)")
      ->check(CLI::NonNegativeNumber);
}

void declare(CLI::App& app, ModelsArguments& m) {
  declare(app, m.model);
  CLI::Option* json = app.add_flag("--json", m.json, "Print JSON");
  app.add_flag("--toml", m.toml, "Print one model as a file for --model")->excludes(json);
}

template <class Arguments>
void add_command(CLI::App& app, ExitCode& code, const char* name, const char* help) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* command = app.add_subcommand(name, help);
  declare(*command, *arguments);
  command->callback([arguments, &code] { code = run(*arguments); });
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Computes on a CPU the bits that NVIDIA tensor cores compute.", "tcemu");
  app.set_version_flag("--version", "tcemu " TCEMU_VERSION);
  app.footer("Exit codes: 0 success, 1 mismatch, 2 bad input.");
  app.require_subcommand(0, 1);
  ExitCode code = success;
  add_command<DotArguments>(app, code, "dot", "One dot product");
  add_command<GemmArguments>(app, code, "gemm", "A matrix product, from files to a file");
  add_command<VerifyArguments>(app, code, "verify", "Check the models against test vectors");
  add_command<ModelsArguments>(app, code, "models", "List the models' parameters and evidence");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    report(std::string(error.what()) + " (see --help)");
    return bad_input;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return bad_input;
  }
  if (!std::cout.flush()) {
    report("standard output cannot be written");
    return bad_input;
  }
  report_notes();
  return code;
}

}  // namespace
}  // namespace tcemu::cli

int main(int argc, char** argv) {
  try {
    return tcemu::cli::parse_and_run(argc, argv);
  } catch (const std::bad_alloc&) {
    tcemu::cli::report("there is not enough memory");
  } catch (const std::exception& error) {
    tcemu::cli::report(error.what());
  }
  return tcemu::cli::bad_input;
}
