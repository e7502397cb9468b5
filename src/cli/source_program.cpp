#include "cli/source_program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "arch/toolkit.h"
#include "cli/launch.h"
#include "cli/program_cache.h"
#include "cli/toolkit_search.h"
#include "compiler/make_rule.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/host/pages.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;
using compiler::append;
using compiler::Words;

constexpr arch::Version kOldestRuntime{12, 0};

// The target that unlocks all that the GPU has.
arch::Target full_target(const arch::Architecture& architecture) {
  return {architecture.capability,
          architecture.has_specific_target ? arch::Suffix::specific : arch::Suffix::none};
}

Words all_flags(arch::Target target, Words flags) {
  const auto has = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(flags, [&](const std::string& flag) {
      return std::ranges::any_of(prefixes, [&](auto prefix) { return flag.starts_with(prefix); });
    });
  };
  if (!has({"-arch", "--gpu-architecture", "-gencode", "--generate-code"}))
    flags.push_back(
        fmt::format("-gencode=arch={0},code=[{1},{0}]", target.virtual_name(), target.real_name()));
  if (!has({"-G", "--device-debug"})) flags.emplace_back("-lineinfo");
  if (!has({"-O", "--optimize"})) flags.emplace_back("-O2");
  flags.emplace_back("-g");
  return flags;
}

std::string own_compiler() { return install_root() + "/bin/softwarp-nvcc"; }

// nvcc pastes paths into commands for a shell, and the names of its own files into lists. Returns
// the first path that it would garble, or have the shell run.
std::optional<std::string> path_unfit_for_nvcc(const std::string& source, const Words& flags) {
  const std::string temporary = variable("TMPDIR");
  Words paths{fs::absolute(source), fs::absolute(temporary.empty() ? "/tmp" : temporary)};
  for (const std::string& flag : flags) {
    const std::string path =
        flag.starts_with("-I") || flag.starts_with("-L") ? flag.substr(2) : flag;
    if (std::error_code ignored; fs::exists(path, ignored)) paths.push_back(path);
  }
  for (const std::string& path : paths)
    if (path.find_first_of("$`\"\\\n") != std::string::npos) return path;
  for (const std::string& name : {fs::path(source).filename().string(), paths[1]})
    if (contains(name, ",")) return name;
  return std::nullopt;
}

std::string choose_compiler(const std::string& wish, arch::Target target,
                            const std::optional<std::string>& unfit_path) {
  if (wish == "softwarp-nvcc" || (wish == "auto" && unfit_path)) return own_compiler();
  constexpr const char* kFix = "leave out --compiler to use softwarp-nvcc";
  if (unfit_path)
    throw std::runtime_error(fmt::format("nvcc cannot take the path '{}'; {}", *unfit_path, kFix));
  for (const std::string& nvcc : find_nvccs()) {
    const auto version = nvcc_version(nvcc);
    if (version && *version >= kOldestRuntime && arch::toolkit_has_target(*version, target))
      return nvcc;
  }
  if (wish == "auto") return own_compiler();
  throw std::runtime_error(fmt::format("found no nvcc of CUDA 12 or later that compiles for {}; {}",
                                       target.real_name(), kFix));
}

bool is_source(const std::string& word) {
  const std::string ending = fs::path(word).extension();
  return !word.starts_with('-') && contains(" .cu .c .cc .cpp .cxx ", " " + ending + " ");
}

// The objects and static libraries that the flags name, or that -l may find.
Words linked_files(const Words& flags) {
  Words files;
  std::error_code ignored;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (fs::is_regular_file(flags[i], ignored)) files.push_back(flags[i]);
    if (!flags[i].starts_with("-L")) continue;
    const bool is_apart = flags[i] == "-L" && i + 1 < flags.size();
    for (const auto& entry :
         fs::directory_iterator(is_apart ? flags[i + 1] : flags[i].substr(2), ignored))
      if (entry.path().extension() == ".a") files.push_back(entry.path());
  }
  return files;
}

std::string rule_file(const std::string& folder, std::size_t command) {
  return fmt::format("{}/rule{}", folder, command);
}

// The first builds FOLDER/program. Together they write rules with all that it was made from.
std::vector<Words> compile_commands(const std::string& compiler, const std::string& source,
                                    const Words& flags, const std::string& folder) {
  std::vector<Words> commands;
  const auto add = [&](Words command, const Words& more) {
    append(command, more);
    append(command, {"-MT", "program", "-MF", rule_file(folder, commands.size())});
    commands.push_back(std::move(command));
  };
  Words sources{source.starts_with('-') || source.starts_with('@') ? "./" + source : source};
  add({compiler, sources[0], "-MD", "-o", folder + "/program"}, flags);
  // With several sources, each one's rule has overwritten the one before.
  Words options;
  for (const std::string& flag : flags) {
    const bool is_linked = flag.ends_with(".o") || flag.ends_with(".a") || flag.ends_with(".so");
    if (!is_linked) (is_source(flag) ? sources : options).push_back(flag);
  }
  if (sources.size() > 1)
    for (const std::string& each : sources) add({compiler, each, "-M", "-w"}, options);
  return commands;
}

// The compiler's own temporary files go in `folder`, so none stays when it is stopped.
ProcessResult run_all(const std::vector<Words>& commands, const std::string& folder) {
  ProcessResult all;
  for (const Words& command : commands) {
    const ProcessResult result = run_process(command, {Output::capture, {"TMPDIR=" + folder}});
    all.output += result.output;
    if (!all.output.empty() && !all.output.ends_with('\n')) all.output += '\n';
    if ((all.status = result.status) != 0) break;
  }
  return all;
}

// What softwarp-nvcc makes of a file that uses what CUDA has dropped. For any other file nothing,
// so that nvcc's verdict stands.
std::optional<ProcessResult> compile_old_code(const std::string& source, Words flags,
                                              const std::string& folder) {
  const std::string list = folder + "/dropped";
  for (const char* silencer : {"-w", "--disable-warnings"}) std::erase(flags, silencer);
  append(flags, {"--list-dropped", list});
  ProcessResult result = run_all(compile_commands(own_compiler(), source, flags, folder), folder);
  if (!fs::exists(list)) return std::nullopt;
  result.output += fmt::format(
      "softwarp: {} uses what CUDA has dropped, so softwarp-nvcc took nvcc's place\n", source);
  return result;
}

}  // namespace

Words user_flags(const Arguments& arguments) {
  Words flags;
  for (const std::string& text : arguments.all("--compile-flags")) {
    wordexp_t words;
    if (wordexp(text.c_str(), &words, WRDE_NOCMD) != 0)
      throw std::runtime_error(
          fmt::format("cannot split --compile-flags '{}': quote its special characters", text));
    flags.insert(flags.end(), words.we_wordv, words.we_wordv + words.we_wordc);
    wordfree(&words);
  }
  return flags;
}

std::string program_from_source(const std::string& source, const Arguments& arguments) {
  if (!fs::is_regular_file(source)) throw std::runtime_error("there is no file " + source);
  const arch::Target target = full_target(*chosen_gpu(arguments).architecture);
  Words flags = all_flags(target, user_flags(arguments));
  if (!source.ends_with(".cu")) append(flags, {"-x", "cu"});
  const std::string wish = arguments.text("--compiler").value_or("auto");

  std::string recipe = fmt::format("{}\n{}\n{}\n{}\n", fs::current_path().string(), source, wish,
                                   quote_command(flags));
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CUDA_HOME",
                           "CPATH", "CPLUS_INCLUDE_PATH"})
    recipe += variable(name) + "\n";
  Words tools = find_nvccs();
  tools.push_back(own_compiler());
  const CachedProgram cached(recipe, tools);
  if (auto path = cached.find()) return *path;

  constexpr std::size_t kMostMiB = 1024;
  read_text_file(source, kMostMiB);  // the compilers do not name a wrong encoding
  const std::string compiler = choose_compiler(wish, target, path_unfit_for_nvcc(source, flags));
  const ScratchFolder scratch("softwarp");
  const std::string program = scratch.path() + "/program", started = scratch.path() + "/started";
  const std::vector<Words> commands = compile_commands(compiler, source, flags, scratch.path());
  host::KeptProcess compilation(scratch.path(), [&] {
    write_file(started, "");
    ProcessResult result = run_all(commands, scratch.path());
    if (result.status != 0 && wish == "auto" && compiler != own_compiler())
      result = compile_old_code(source, flags, scratch.path()).value_or(result);
    std::fputs(result.output.c_str(), stderr);
    return result.status;
  });
  const host::ProcessEnd end = compilation.wait();
  if (end.signal != 0) throw Stopped{end};
  if (end.exit_status != 0)
    throw std::runtime_error(fmt::format("{} did not compile {}", compiler, source));

  Words inputs = linked_files(flags);
  for (std::size_t i = 0; i < commands.size(); ++i)
    append(inputs, compiler::prerequisites(read_file(rule_file(scratch.path(), i))));
  if (auto path = cached.store(program, inputs, started)) return *path;
  // Without a cache the program lives only as long as its descriptor.
  return host::path_of_descriptor(open(program.c_str(), O_RDONLY));
}

}  // namespace softwarp::cli
