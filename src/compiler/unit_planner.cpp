#include "compiler/unit_planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "compiler/adapt_ir.h"
#include "compiler/adapt_ptx.h"
#include "compiler/error.h"
#include "compiler/make_rule.h"
#include "compiler/packing.h"
#include "compiler/prelude_cache.h"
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
      rule_(std::move(rule)),
      front_end_(std::make_shared<FrontEnd>(build, stem_)) {}

std::string UnitPlanner::file_for(arch::Target source, std::string_view ending) const {
  if (language_of(input_, build_.options) == Language::ptx) return input_;
  if (build_.targets.sources().size() == 1) return fmt::format("{}.{}", stem_, ending);
  return fmt::format("{}.{}.{}", stem_, source.virtual_name(), ending);
}

Words UnitPlanner::partial_rule_flags() {
  if (build_.options.dependency_kind.empty()) return {};
  partial_rules_.push_back(fmt::format("{}.{}.d", stem_, partial_rules_.size()));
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
      short_hash(std::filesystem::absolute(input_).string() + "\n" + build_.options.output +
                 join(build_.options.macros, "\n"));
  if (!std::exchange(reports_, false)) pass.source_flags.emplace_back("-w");
  append(pass.source_flags, partial_rule_flags());
  append(pass.source_flags, {"-cuid=" + identity, "-S", "-emit-llvm", "-Xclang",
                             "-disable-llvm-passes", input_, "-o", output});
  plan_.add(quote_command(plain_command(build_, pass)),
            [front_end = front_end_, pass] { front_end->run(pass); });
}

void UnitPlanner::add_virtual_stage(arch::Target source, const std::string& ptx) {
  if (language_of(input_, build_.options) == Language::ptx) return;
  const std::string ir = file_for(source, "device.ll"), bitcode = file_for(source, "bc");
  add_pass(clang_pass(build_, source), ir);
  // CMake takes its default architecture from this line.
  plan_.add(fmt::format("-- adapt -arch {} {}", source.virtual_name(), quote_command({ir})),
            [ir, relocatable = build_.is_relocatable()] {
              write_file(ir, adapt_device_ir(read_file(ir), relocatable));
            });
  plan_.add_command(with_files(optimizer_command(build_, source), ir, bitcode));
  plan_.add_command(with_files(ptx_writer_command(build_, source), bitcode, ptx));
  plan_.add("-- adapt " + quote_command({ptx}), [ptx] { adapt_ptx_file(ptx); });
}

void UnitPlanner::add_cubin(const Code& code, const std::string& output, bool keeps_ptx) {
  const std::string ptx = file_for(code.source, "ptx");
  const bool is_real = build_.tools.assembles(code.target);
  // The output may be one that cannot be read back, such as /dev/null.
  const std::string bare = keeps_ptx ? stem_ + ".bare.cubin" : output;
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
  const std::vector<arch::Target> sources = build_.targets.sources();
  if (sources.size() != 1)
    throw Error("-ptx writes one file, so it takes one virtual architecture");
  add_virtual_stage(sources[0], output);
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
    add_virtual_stage(source, file_for(source, "ptx"));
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
      path =
          fmt::format("{}.{}.{}.cubin", stem_, code.source.virtual_name(), code.target.real_name());
      add_cubin(code, path, !has_ptx);
    }
    files.push_back({code.kind, code.target, path});
    names.push_back(code.name());
  }
  plan_.add(fmt::format("-- pack {} into {}", join(names, " "), quote_command({output})),
            [&build = build_, files, output] { write_file(output, pack_fatbin(build, files)); });
}

void UnitPlanner::plan_object(const std::string& output) {
  const std::string fatbin = stem_ + ".fatbin", ir = stem_ + ".host.ll";
  if (!build_.tools.foreign_flags.empty() && !build_.options.no_warnings) {
    warn(fmt::format("clang compiles {}, and does so without {}, which it does not know", input_,
                     join(build_.tools.foreign_flags, " ")));
  }
  reports_ = false;
  add_fatbin(fatbin);
  reports_ = true;
  ClangPass pass = clang_pass(build_, std::nullopt);
  append(pass.source_flags, {"-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin});
  append(pass.source_flags, coverage_flags(build_, output));
  add_pass(pass, ir);
  plan_.add("-- adapt " + quote_command({ir}),
            [ir] { write_file(ir, adapt_host_ir(read_file(ir))); });
  plan_.add_command(with_files(host_backend_command(build_), ir, output));
  add_rule();
}

}  // namespace softwarp::compiler
