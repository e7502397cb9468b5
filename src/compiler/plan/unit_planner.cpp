#include "compiler/plan/unit_planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "compiler/error.h"
#include "compiler/link/cubin.h"
#include "compiler/link/packing.h"
#include "compiler/make_rule.h"
#include "compiler/plan/prelude_cache.h"
#include "support/cache.h"
#include "support/file.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

using binary::ImageKind;

Words with_files(Words command, const std::string& input, const std::string& output) {
  append(command, {input, "-o", output});
  return command;
}

// The source, and then each file that the rules name, but for the prelude.
Words files_read(const Build& build, const std::string& source, const Words& rules) {
  Words files{source};
  std::set<std::string> seen{source};
  for (const std::string& rule : rules) {
    for (const std::string& file : prerequisites(read_file(rule))) {
      if (!file.starts_with(build.tools.prelude_directory) && seen.insert(file).second) {
        files.push_back(file);
      }
    }
  }
  return files;
}

void warn_of_missing_cubin(const Build& build, arch::Target target) {
  if (build.options.no_target_warnings || build.options.no_warnings) return;
  const std::string name = target.real_name();
  if (build.tools.ptxas.empty()) {
    warn(
        fmt::format("ptxas is not installed, so there is no machine code for {}. Softwarp runs the "
                    "program; a real GPU needs its PTX",
                    name));
  } else {
    warn(fmt::format(
        "CUDA {} makes no machine code for {}. Softwarp runs the program; a real card of that age "
        "needs {} toolkit's ptxas and runtime",
        build.tools.cuda.name(), name, target.capability < 90 ? "an older" : "a newer"));
  }
}

}  // namespace

UnitPlanner::UnitPlanner(const Build& build, Plan& plan, std::string input, std::string stem,
                         RuleRequest rule)
    : build_(build),
      plan_(plan),
      input_(std::move(input)),
      stem_(std::move(stem)),
      rule_(std::move(rule)) {}

std::string UnitPlanner::intermediate(std::string_view ending) const {
  return build_.writable(fmt::format("{}.{}", stem_, ending));
}

arch::Target UnitPlanner::only_source(std::string_view option) const {
  const std::vector<arch::Target> sources = build_.targets.sources();
  if (sources.size() != 1)
    throw Error(fmt::format("{} writes one file, so it takes one virtual architecture", option));
  return sources[0];
}

std::string UnitPlanner::file_for(arch::Target source, std::string_view ending) const {
  if (language_of(input_, build_.options) == Language::ptx) return input_;
  if (build_.targets.sources().size() == 1) return intermediate(ending);
  return intermediate(fmt::format("{}.{}", source.virtual_name(), ending));
}

Words UnitPlanner::partial_rule_flags() {
  if (build_.options.dependency_kind.empty()) return {};
  partial_rules_.push_back(intermediate(fmt::format("{}.d", partial_rules_.size())));
  return {build_.options.dependency_kind, "-MT", "pass", "-MF", partial_rules_.back()};
}

// A header may be included for one side or one architecture alone, so every pass has a say.
void UnitPlanner::add_rule() {
  if (partial_rules_.empty()) return;
  plan_.add("-- list the headers in " + quote_command({rule_.file}),
            [&build = build_, input = input_, rule = rule_, parts = partial_rules_] {
              const std::string text = make_rule(rule.target, files_read(build, input, parts),
                                                 build.options.phony_dependencies);
              rule.file == "-" ? fmt::print("{}", text) : write_file(rule.file, text);
            });
}

void UnitPlanner::add_pass(ClangPass pass, const std::string& output) {
  // Tells this file's static names from another's, and must be the same for all its passes.
  const std::string identity =
      content_hash({std::filesystem::absolute(input_).string(), build_.options.output,
                    join(build_.options.macros, "\n")});
  if (!std::exchange(reports_, false)) {
    pass.source_flags.emplace_back("-w");
    std::erase_if(pass.helper_flags,
                  [](const std::string& flag) { return flag.ends_with("=warning"); });
  }
  append(pass.source_flags, partial_rule_flags());
  append(pass.source_flags, {"-cuid=" + identity, input_, "-o", output});
  plan_.add(quote_command(plain_command(build_, pass)),
            [&build = build_, pass] { run_with_precompiled_prelude(build, pass); });
}

void UnitPlanner::add_virtual_stage(arch::Target source, const std::string& ptx,
                                    const std::string& bitcode) {
  if (language_of(input_, build_.options) == Language::ptx) return;
  // CMake takes its default architecture from this line.
  plan_.add("-- compile for -arch " + source.virtual_name(), [] {});
  ClangPass pass = clang_pass(build_, source);
  if (!bitcode.empty()) pass.helper_flags.push_back("-bitcode-file=" + bitcode);
  pass.source_flags.emplace_back("-S");
  add_pass(pass, ptx);
}

void UnitPlanner::add_cubin(const Code& code, const std::string& output, bool keeps_ptx) {
  const std::string ptx = file_for(code.source, "ptx");
  const bool is_real = build_.tools.assembles(code.target);
  // The output may be one that cannot be read back, such as /dev/null.
  const std::string bare = keeps_ptx ? intermediate("bare.cubin") : output;
  if (is_real) {
    plan_.add_command(
        with_files(ptxas_command(build_, code.target, build_.is_relocatable()), ptx, bare));
  }
  if (is_real && !keeps_ptx) return;
  plan_.add("-- keep the PTX in " + quote_command({output}), [=] {
    write_file(output, with_kept_ptx(is_real ? read_file(bare) : empty_cubin(code.target),
                                     {read_file(ptx)}));
  });
}

void UnitPlanner::plan_rule() {
  const auto add_reading = [&](std::optional<arch::Target> source) {
    Words command = plain_command(build_, clang_pass(build_, source));
    append(command, partial_rule_flags());
    append(command, {"-E", input_});
    plan_.add_command(command);
  };
  for (const arch::Target source : build_.targets.sources()) add_reading(source);
  add_reading(std::nullopt);
  add_rule();
}

void UnitPlanner::plan_ptx(const std::string& output) {
  add_virtual_stage(only_source("-ptx"), output);
  add_rule();
}

void UnitPlanner::plan_lto_ir(const std::string& output) {
  if (!build_.targets.has(ImageKind::lto))
    throw Error("-ltoir needs -dlto, or a target such as lto_80");
  add_virtual_stage(only_source("-ltoir"), intermediate("ptx"), output);
  add_rule();
}

void UnitPlanner::plan_cubin(const std::string& output) {
  const std::vector<Code>& codes = build_.targets.codes;
  if (std::ranges::count(codes, ImageKind::cubin, &Code::kind) != 1) {
    throw Error("-cubin writes one file, so it takes one real architecture, such as -arch=sm_80");
  }
  const Code& code = *std::ranges::find(codes, ImageKind::cubin, &Code::kind);
  if (!build_.tools.assembles(code.target)) warn_of_missing_cubin(build_, code.target);
  add_virtual_stage(code.source, file_for(code.source, "ptx"));
  add_cubin(code, output, true);
  add_rule();
}

void UnitPlanner::plan_fatbin(const std::string& output) {
  add_fatbin(output);
  add_rule();
}

void UnitPlanner::add_fatbin(const std::string& output) {
  for (const arch::Target source : build_.targets.sources()) {
    add_virtual_stage(source, file_for(source, "ptx"),
                      build_.targets.has(ImageKind::lto) ? file_for(source, "bc") : "");
  }
  std::vector<ImageFile> files;
  Words names;
  for (const Code& code : build_.targets.codes) {
    std::string path = file_for(code.source, code.kind == ImageKind::lto ? "bc" : "ptx");
    if (code.kind == ImageKind::cubin) {
      const bool has_ptx = build_.targets.has_ptx_of(code.source);
      if (!build_.tools.assembles(code.target)) warn_of_missing_cubin(build_, code.target);
      // A real driver would prefer an empty cubin to the PTX.
      if (build_.tools.ptxas.empty() && has_ptx) continue;
      path = intermediate(
          fmt::format("{}.{}.cubin", code.source.virtual_name(), code.target.real_name()));
      add_cubin(code, path, !has_ptx);
    }
    files.push_back({code.kind, code.target, path});
    names.push_back(code.name());
  }
  plan_.add(fmt::format("-- pack {} into {}", join(names, " "), quote_command({output})),
            [&build = build_, files, output] { write_file(output, pack_fatbin(build, files)); });
}

void UnitPlanner::plan_object(const std::string& output) {
  const std::string fatbin = intermediate("fatbin");
  reports_ = false;
  add_fatbin(fatbin);
  reports_ = true;
  ClangPass pass = clang_pass(build_, std::nullopt);
  append(pass.source_flags, {"-c", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin});
  append(pass.source_flags, coverage_flags(build_, output));
  add_pass(pass, output);
  add_rule();
}

}  // namespace softwarp::compiler
