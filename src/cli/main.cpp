// The command line: which flags there are, and where their values go.
#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>
#include <new>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "probes/device_error.hpp"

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

void declare_factors(CLI::App& app, RecipeArguments& r) {
  const auto add = [&app](const char* names, Text& target, const char* kind, const char* help) {
    option(app, names, target, kind, help)->group("Epilogue");
  };
  add("--out", r.out, "FORMAT", "The output's format");
  add("--alpha", r.alpha, "X", "D = alpha * A * B + beta * C + bias");
  add("--beta", r.beta, "X", "Default 1");
  add("--bias", r.bias, "ROW", "Added to each row of D");
  add("--scale-a", r.scale_a, "X", "A's scale; with --scale and no recipe, its block scales");
  add("--scale-b", r.scale_b, "X", "The same for B");
  add("--scale-result", r.scale_result, "X", "Multiplies an FP8 output before it is rounded");
}

void declare(CLI::App& app, RecipeArguments& r, const char* name_flag) {
  const auto add = [&app](const char* names, auto& target, const char* kind, const char* help) {
    return option(app, names, target, kind, help)->group("Recipe");
  };
  add(name_flag, r.name, "NAME|FILE", "How a library walks K; `tcemu recipes` lists them");
  CLI::Option* promote =
      add("--promote", r.promote, "K", "Add the chain to an f32 total this often");
  app.add_flag("--fast-accum", r.fast_accum, "Never promote")->group("Recipe")->excludes(promote);
  add("--split-k", r.split_k, "N", "Slices of K");
  add("--words", r.words, "N", "Words that each input is split into");
  declare_factors(app, r);
  app.add_option("--set", r.settings, "Any field, by its key in `tcemu recipes NAME`")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->group("Recipe");
}

void declare(CLI::App& app, MethodArguments& m, const char* recipe_flag = "--recipe") {
  declare(app, m.model);
  option(app, "--model", m.model.file, "FILE", "A custom model in TOML, in place of --gpu");
  option(app, "--convert", m.conversion.rounding, "MODE",
         "How values are rounded: nearest-even (default), ties-away, toward-zero, up, down");
  option(app, "--overflow", m.conversion.overflow, "MODE",
         "What a value out of range becomes: inf-or-nan (default) or saturate");
  declare(app, m.recipe, recipe_flag);
}

void declare_threads(CLI::App& app, int& threads) {
  app.add_option("--threads", threads, "Default: all processors")->check(CLI::Range(0, 1024));
}

void declare(CLI::App& app, ProductArguments& p) {
  app.add_option("A", p.a, "M x K, or a batch of them")->required()->type_name("FILE");
  app.add_option("B", p.b, "K x N, or a batch of them")->required()->type_name("FILE");
  option(app, "-c", p.c, "FILE", "C: M x N, one row or one column");
  app.add_flag("--transpose-a", p.transpose_a, "The file holds A as K x M");
  app.add_flag("--transpose-b", p.transpose_b, "The file holds B as N x K");
  app.add_flag("--bits", p.bits, "Arrays in and out hold bit patterns as unsigned integers");
  declare_threads(app, p.threads);
}

void declare(CLI::App& app, DotArguments& d) {
  app.add_option("-a", d.a, "Values (-2, 0.1, 2^-12, 0x1p-3), bit patterns (0x3c00), or a file")
      ->required()
      ->type_name("LIST");
  app.add_option("-b", d.b, "As many as in -a")->required()->type_name("LIST");
  option(app, "-c", d.c, "VALUE", "The accumulator (default 0)");
  declare(app, d.method);
  app.add_flag("--json", d.json, "Print JSON");
  app.footer("--gpu all prints a row for each architecture.");
}

CLI::Option* declare(CLI::App& app, SampleArguments& s, const char* help) {
  app.add_option("--seed", s.seed, "Chooses the sample (default 1)");
  return app.add_option("--sample", s.count, help)
      ->check(CLI::Range(1LL, 1LL << 40).description(""));
}

void declare(CLI::App& app, GemmArguments& g) {
  declare(app, g.files);
  CLI::Option* output = option(app, "-o,--output", g.output, "FILE", "Where D goes, as .npy");
  CLI::Option* expect = option(app, "--expect", g.expect, "FILE", "Check this D, bit for bit");
  declare(app, g.sample, "Check about this many outputs, not all")->needs(expect)->excludes(output);
  app.add_flag("--json", g.json, "Print the check as JSON")->needs(expect);
  declare(app, g.method);
}

void declare(CLI::App& app, ExplainArguments& e) {
  declare(app, e.files);
  app.get_option("A")->required(false);
  app.get_option("B")->required(false);
  app.get_option("-c")->description("The accumulator, or with files the matrix C");
  option(app, "--at", e.at, "ROW,COL", "With files: the element of D, counting from 0");
  app.add_option("-a", e.dot.a, "In place of files: values, as for dot")->type_name("LIST");
  app.add_option("-b", e.dot.b, "As many as in -a")->type_name("LIST");
  declare(app, e.dot.method);
  app.add_option("--blocks", e.blocks, "The most blocks to draw (default 4)")
      ->check(CLI::Range(0, 100000));
  app.add_option("--color,--colour", e.colour, "Default: on a terminal, unless NO_COLOR is set")
      ->check(CLI::IsMember({"auto", "always", "never"}));
  app.add_flag("--json", e.dot.json, "Print JSON");
}

void declare(CLI::App& app, CompareArguments& c) {
  declare(app, c.files);
  declare(app, c.method);
  const auto sweep = [&app](const char* flag, auto& list, const char* help) {
    return app.add_option(flag, list, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("LIST");
  };
  sweep("--sweep-k", c.depths, "Use only the first so many products")
      ->excludes(sweep("--sweep-promote", c.promotions, "Promotion intervals; 0 is never"));
  declare(app, c.sample, "Measure about this many outputs (default: a second's worth)");
  app.add_flag("--json", c.json, "Print JSON")->excludes(app.add_flag("--csv", c.csv, "Print CSV"));
  option(app, "--svg", c.svg, "FILE", "Write a plot as well");
  app.footer("--gpu and --recipe take lists, such as a100,h100. The default is every GPU.");
}

void declare(CLI::App& app, IdentifyArguments& i) {
  declare(app, i.files);
  app.get_option("A")->description("M x K; or, alone, a file of test vectors");
  app.get_option("B")->required(false);
  app.add_option("D", i.d, "The result that was observed")->type_name("FILE");
  declare(app, i.model);
  declare_factors(app, i.known);
  app.add_option("--max-split-k", i.max_split_k, "The largest split count to try (default 32)");
  app.add_flag("--json", i.json, "Print JSON");
  app.footer("Whatever no flag states is searched. The exit code is 1 if nothing matches.");
}

void declare(CLI::App& app, QuantizeArguments& q) {
  app.add_option("MATRIX", q.input, "Blocks run along its rows")->required()->type_name("FILE");
  app.add_option("-o,--output", q.output, "A .safetensors file")->required()->type_name("FILE");
  app.add_option(
         "--format,--quantizer", q.quantizer,
         "nvfp4 (default), nvfp4-te, mxfp8, mxfp6, mxfp4, mxfp8-nvidia, fp8-tensor, fp8-row, "
         "fp8-deepgemm, fp8-nemo-rl, ...")
      ->type_name("NAME");
  option(app, "--type", q.type, "FORMAT", "Another format for the elements, such as e5m2");
  option(app, "--block", q.block, "RxC", "Another block size, such as 1x128, row or tensor");
  app.add_flag_function(
      "--power-of-two,!--no-power-of-two", [&q](std::int64_t count) { q.power_of_two = count > 0; },
      "Whether FP8 scales are powers of two");
  app.add_flag("--swizzle", q.swizzle, "Store scales in 128x4 tiles, as GPU kernels read them");
  app.add_flag("--transpose", q.transpose, "Quantise the transpose: for a B that is stored K x N");
  app.add_option("--name", q.name, "The tensor's name in the file (default weight)");
  app.add_flag("--json", q.json, "Print JSON");
  declare_threads(app, q.threads);
}

void declare(CLI::App& app, RecipesArguments& r) {
  declare(app, r.method, "NAME");
  app.add_flag("--json", r.json, "Print the list as JSON")->excludes("NAME");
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

void declare(CLI::App& app, SuiteArguments& s, const char* model_help) {
  declare(app, s.model);
  option(app, "--model", s.model.file, "FILE", model_help);
  app.add_option("--count", s.count, "Records of each family of inputs (default 1000)")
      ->check(CLI::Range(1, 100000));
  app.add_option("--seed", s.seed, "Chooses the inputs (default 1)");
}

void declare(CLI::App& app, DeviceArguments& d) {
  CLI::Option* index = option(app, "--device", d.index, "N", "Which GPU (default 0)");
  index->check(CLI::Range(0, 1023));
  option(app, "--simulate", d.simulate, "GPU", "Run on the models of this GPU, not on hardware")
      ->excludes(index);
}

void declare(CLI::App& app, ConformArguments& c) {
  declare(app, c, "Compare this custom model with the instruction of its formats");
  declare(app, c.device);
  CLI::Option* record =
      option(app, "--record", c.record, "DIR", "Write the inputs and results as .tcv files");
  app.add_option("--show", c.shown, "Mismatches to shrink for each instruction (default 3)")
      ->check(CLI::Range(0, 100000));
  app.add_flag("--list", c.list, "List the built-in kernels; needs no GPU")->excludes(record);
  app.add_flag("--json", c.json, "Print JSON");
  app.footer("--gpu names the models to expect. --type and its like narrow the run.");
}

void declare(CLI::App& app, DiscoverArguments& d) {
  declare(app, d, "Take this custom model as the black box, in place of a GPU");
  declare(app, d.device);
  app.remove_option(app.get_option("--gpu"));
  option(app, "-o,--output", d.output, "FILE", "Where the model goes (default: standard output)");
}

void declare(CLI::App& app, GenerateArguments& g) {
  declare(app, g, "A custom model in TOML, in place of --gpu");
  option(app, "--family", g.families, "LIST", "Families of inputs (default: all)");
  option(app, "-o,--output", g.output, "FILE", "Where the .tcv goes (default: standard output)");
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
  app.footer("Exit codes: 0 success, 1 mismatch, 2 bad input, 3 no usable GPU.");
  app.require_subcommand(0, 1);
  ExitCode code = success;
  add_command<DotArguments>(app, code, "dot", "One dot product");
  add_command<GemmArguments>(app, code, "gemm", "A matrix product, from files to a file");
  add_command<ExplainArguments>(app, code, "explain", "Draw how one result came about");
  add_command<CompareArguments>(app, code, "compare", "Measure the errors of GPUs and recipes");
  add_command<IdentifyArguments>(app, code, "identify", "Find what computed a given result");
  add_command<QuantizeArguments>(app, code, "quantize",
                                 "Quantise a matrix into a safetensors file");
  add_command<VerifyArguments>(app, code, "verify", "Check the models against test vectors");
  add_command<ModelsArguments>(app, code, "models", "List the models' parameters and evidence");
  add_command<RecipesArguments>(app, code, "recipes", "List the recipes, or print one as TOML");
  add_command<ConformArguments>(app, code, "conform", "Check a GPU against the models");
  add_command<DiscoverArguments>(app, code, "discover", "Work out the model of an instruction");
  add_command<GenerateArguments>(app, code, "generate", "Write a model's test vectors");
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
  } catch (const tcemu::detail::DeviceError& error) {
    tcemu::cli::report(error.what());
    return tcemu::cli::no_gpu;
  } catch (const tcemu::Cancelled&) {
    tcemu::cli::report("interrupted");
    return tcemu::cli::interrupted;
  } catch (const std::bad_alloc&) {
    tcemu::cli::report("there is not enough memory");
  } catch (const std::exception& error) {
    tcemu::cli::report(error.what());
  }
  return tcemu::cli::bad_input;
}
