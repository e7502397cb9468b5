#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>

#include "compiler/error.h"
#include "compiler/link/device_link.h"
#include "compiler/make_rule.h"
#include "compiler/plan/commands.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/prelude_cache.h"
#include "compiler/plan/unit_planner.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

class Planner {
 public:
  explicit Planner(const Build& build) : build_(build), options_(build.options) {}

  Plan make() && {
    if (options_.phase == Phase::run && options_.inputs.size() == 1 &&
        !known_language(options_.inputs[0], options_)) {
      // The input is a program already. Meson quotes its name, since nvcc runs it through a shell.
      const std::string& name = options_.inputs[0];
      add_run(name.starts_with('"') ? split_words(name).at(0) : name);
      return std::move(plan_);
    }
    check_inputs();
    Words objects;
    for (const std::string& input : options_.inputs) {
      const Language language = language_of(input, options_);
      if (language == Language::linker_input) {
        objects.push_back(input);
      } else if (options_.phase >= Phase::preprocess) {
        add_preprocessing(input, language);
      } else if (options_.phase > Phase::compile) {
        add_device_file(input, language);
      } else {
        objects.push_back(add_object(input, language));
      }
    }
    if (options_.phase == Phase::device_link) add_device_link(objects);
    if (options_.phase == Phase::library) add_library(objects);
    if (options_.phase <= Phase::run) add_link(objects);
    return std::move(plan_);
  }

 private:
  void check_inputs() const {
    if (options_.inputs.empty()) throw Error("No input files; --help lists the options");
    for (const std::string& input : options_.inputs) {
      if (!options_.dry_run && !fs::exists(input))
        throw Error(fmt::format("'{}' does not exist", input));
    }
    if (options_.phase >= Phase::compile && options_.inputs.size() > 1 &&
        !options_.output.empty()) {
      throw Error("-o names one file, but each input gets its own here; use --output-directory");
    }
    if (!options_.time_file.empty()) std::ignore = build_.writable(options_.time_file);
  }

  [[nodiscard]] std::string output_or(const std::string& usual) const {
    const std::string path =
        fs::path(options_.output_directory) / (options_.output.empty() ? usual : options_.output);
    // Tools would take these names for options.
    return build_.writable(path.size() > 1 && (path[0] == '-' || path[0] == '@') ? "./" + path
                                                                                 : path);
  }

  [[nodiscard]] std::string output_for(const std::string& input, const char* ending) const {
    return output_or(fs::path(input).stem().string() + ending);
  }

  // Sources in different folders may have the same name.
  std::string scratch_stem(const std::string& input) {
    std::string stem = fs::path(build_.scratch) / fs::path(input).stem();
    while (!stems_.insert(stem).second) stem += '_';
    return stem;
  }

  [[nodiscard]] RuleRequest rule_for(const std::string& input, const std::string& product) const {
    RuleRequest rule{options_.dependency_target, options_.dependency_file};
    if (rule.target.empty()) rule.target = escaped_for_make(product);
    if (options_.dependency_kind.empty()) return rule;
    if (rule.file.empty() && options_.phase != Phase::dependencies) {
      rule.file = fs::path(output_for(input, ".o")).replace_extension(".d");
    } else if (rule.file.empty()) {
      rule.file = options_.output.empty() ? "-" : options_.output;
    }
    rule.file = build_.writable(rule.file);
    return rule;
  }

  // For a tool that reads the file once, and so can write the rule itself.
  [[nodiscard]] Words dependency_flags(const RuleRequest& rule) const {
    if (options_.dependency_kind.empty()) return {};
    Words flags{options_.dependency_kind, "-MT", rule.target, "-MF", rule.file};
    if (options_.phony_dependencies) flags.emplace_back("-MP");
    return flags;
  }

  void add_preprocessing(const std::string& input, Language language) {
    const fs::path stem = fs::path(options_.output_directory) / fs::path(input).stem();
    const RuleRequest rule = rule_for(input, stem.string() + ".o");
    if (language == Language::cuda && options_.phase == Phase::dependencies) {
      return UnitPlanner(build_, plan_, input, scratch_stem(input), rule).plan_rule();
    }
    Words command = language == Language::cuda
                        ? plain_command(build_, clang_pass(build_, build_.targets.sources().back()))
                        : host_compiler_command(build_, language);
    append(command, dependency_flags(rule));
    append(command, {"-E", input});
    if (!options_.output.empty() && options_.output != rule.file) {
      append(command, {"-o", build_.writable(options_.output)});
    }
    plan_.add_command(command);
  }

  void add_device_file(const std::string& input, Language language) {
    if (language != Language::cuda && (language != Language::ptx || options_.phase >= Phase::ptx)) {
      throw Error(fmt::format("'{}' is not CUDA source. If it is, add -x cu", input));
    }
    const std::string output = output_for(input, options_.phase == Phase::ptx      ? ".ptx"
                                                 : options_.phase == Phase::lto_ir ? ".ltoir"
                                                 : options_.phase == Phase::cubin  ? ".cubin"
                                                                                   : ".fatbin");
    UnitPlanner unit(build_, plan_, input, scratch_stem(input), rule_for(input, output));
    if (options_.phase == Phase::ptx) unit.plan_ptx(output);
    if (options_.phase == Phase::lto_ir) unit.plan_lto_ir(output);
    if (options_.phase == Phase::cubin) unit.plan_cubin(output);
    if (options_.phase == Phase::fatbin) unit.plan_fatbin(output);
  }

  std::string add_object(const std::string& input, Language language) {
    if (language == Language::ptx) {
      throw Error(fmt::format("'{}' is PTX, which has no host code; use -cubin or -fatbin", input));
    }
    const std::string stem = scratch_stem(input);
    std::string object =
        options_.phase == Phase::compile ? output_for(input, ".o") : build_.writable(stem + ".o");
    const RuleRequest rule =
        options_.dependency_kind.empty() ? RuleRequest{} : rule_for(input, output_for(input, ".o"));
    if (language == Language::cuda) {
      UnitPlanner(build_, plan_, input, stem, rule).plan_object(object);
    } else {
      Words command = host_compiler_command(build_, language);
      append(command, dependency_flags(rule));
      append(command, {"-c", input, "-o", object});
      plan_.add_command(command);
    }
    return object;
  }

  void add_device_link(const Words& objects) {
    const std::string output =
        output_or(options_.linked_product == Phase::cubin    ? "a_dlink.cubin"
                  : options_.linked_product == Phase::fatbin ? "a_dlink.fatbin"
                                                             : "a_dlink.o");
    plan_.add(
        "-- link the device code into " + quote_command({output}),
        [&build = build_, objects, output] { link_device_code(build, objects, output, false); });
  }

  void add_library(const Words& objects) {
    const std::string output = output_or("a.a");
    Words command{options_.archiver.empty() ? "ar" : options_.archiver, "qcs"};
    append(command, options_.archiver_flags);
    command.push_back(output);
    append(command, objects);
    plan_.add(quote_command(command), [command, output] {
      if (fs::is_regular_file(output)) fs::remove(output);
      run_tool(command);
    });
  }

  void add_link(const Words& objects) {
    const std::string program = output_or("a.out");
    const auto inputs = std::make_shared<Words>(objects);
    if (!options_.no_device_link) {
      plan_.add("-- link any relocatable device code", [&build = build_, inputs] {
        const std::string stub = build.writable(build.scratch + "/a_dlink.o");
        if (link_device_code(build, *inputs, stub, true)) inputs->push_back(stub);
      });
    }
    plan_.add(
        quote_command(link_command(build_, objects, program)),
        [&build = build_, inputs, program] { run_tool(link_command(build, *inputs, program)); });
    if (options_.phase == Phase::run) add_run(program);
  }

  void add_run(const std::string& program) {
    Words command{fs::absolute(program)};
    append(command, options_.run_arguments);
    plan_.add_command(command);
  }

  const Build& build_;
  const Options& options_;
  Plan plan_;
  std::set<std::string> stems_;
};

}  // namespace

Plan make_plan(const Build& build) { return Planner(build).make(); }

}  // namespace softwarp::compiler
