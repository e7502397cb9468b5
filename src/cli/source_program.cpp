#include "cli/source_program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "arch/table.h"
#include "arch/toolkit.h"
#include "cli/environment.h"
#include "cli/launch.h"
#include "cli/toolkit_search.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::size_t kMaxCachedFiles = 256;  // a program and its list of inputs are two
constexpr arch::Version kOldestRuntime{12, 0};

// Splits as a shell does, but runs no command.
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

// The target that unlocks all that the GPU has.
arch::Target full_target(const arch::Architecture& architecture) {
  return {architecture.capability,
          architecture.has_specific_target ? arch::Suffix::specific : arch::Suffix::none};
}

Words all_flags(arch::Target target, Words flags, const Words& extra) {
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
  flags.insert(flags.end(), extra.begin(), extra.end());
  return flags;
}

std::string own_compiler() { return install_root() + "/bin/softwarp-nvcc"; }

std::string choose_compiler(const std::string& wish, const Words& nvccs, arch::Target target) {
  if (wish == "softwarp-nvcc") return own_compiler();
  for (const std::string& nvcc : nvccs) {
    const auto version = nvcc_version(nvcc);
    if (version && *version >= kOldestRuntime && arch::toolkit_has_target(*version, target))
      return nvcc;
  }
  if (wish == "auto") return own_compiler();
  throw std::runtime_error(fmt::format(
      "found no nvcc of CUDA 12 or later that compiles for {}; leave out --compiler to use "
      "softwarp-nvcc",
      target.real_name()));
}

// The files after the colon of a make rule.
Words prerequisites(const std::string& rule) {
  Words files(1);
  for (std::size_t i = rule.find(": ") + 1; i < rule.size(); ++i) {
    const std::string_view pair = std::string_view(rule).substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$")
      files.back() += rule[++i];
    else if (rule[i] != ' ' && rule[i] != '\n' && pair != "\\\n")
      files.back() += rule[i];
    else if (!files.back().empty())
      files.emplace_back();
  }
  std::erase(files, "");
  return files;
}

// A line that changes whenever the file does.
std::string stamp(std::string_view path) {
  struct stat status{};
  stat(std::string(path).c_str(), &status);
  return fmt::format("{} {} {}.{}\t{}\n", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec, path);
}

bool is_current(const std::string& program, const std::string& recipe) {
  if (access((program + ".inputs").c_str(), R_OK) != 0) return false;
  const std::string record = read_file(program + ".inputs");
  std::string expected = recipe + stamp(program);
  if (!record.starts_with(expected)) return false;
  for (const auto line : arch::split(std::string_view(record).substr(expected.size()), '\n'))
    expected += stamp(line.substr(line.find('\t') + 1));
  return record == expected;
}

void remove_oldest(const std::string& cache) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path> by_age;
  for (const auto& entry : fs::directory_iterator(cache, ignored))
    by_age.emplace(entry.last_write_time(ignored), entry.path());
  for (; by_age.size() > kMaxCachedFiles; by_age.erase(by_age.begin()))
    fs::remove_all(by_age.begin()->second, ignored);
}

class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent) : path_(parent / "softwarp-XXXXXX") {
    if (!mkdtemp(path_.data())) path_.clear();
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Builds FOLDER/program, and returns the stamps of what it was made from.
std::string compile(Words command, const std::string& source, const std::string& folder) {
  const std::string source_before = stamp(source);
  command.insert(command.end(), {"-MD", "-MF", folder + "/rule", "-o", folder + "/program"});
  const ProcessResult result = run_process(command, {Output::capture});
  std::fputs(result.output.c_str(), stderr);
  if (result.status != 0)
    throw std::runtime_error(fmt::format("{} did not compile {}", command[0], source));
  std::string stamps = source_before;
  for (const std::string& file : prerequisites(read_file(folder + "/rule"))) stamps += stamp(file);
  return stamps;
}

// Without a cache the program lives only as long as its descriptor.
std::string compile_once(const Words& command, const std::string& source) {
  const ScratchFolder scratch(fs::temp_directory_path());
  if (scratch.path().empty())
    throw std::runtime_error("cannot make a temporary folder; set TMPDIR");
  compile(command, source, scratch.path());
  return fmt::format("/proc/self/fd/{}", open((scratch.path() + "/program").c_str(), O_RDONLY));
}

}  // namespace

std::string program_from_source(const std::string& source, const Arguments& arguments,
                                const Words& extra_flags) {
  if (!fs::is_regular_file(source)) throw std::runtime_error("there is no file " + source);
  const arch::Target target = full_target(*chosen_gpu(arguments).architecture);
  const Words flags = all_flags(target, user_flags(arguments), extra_flags);
  const std::string wish = arguments.text("--compiler").value_or("auto");
  const Words nvccs = find_nvccs();

  std::string recipe = fmt::format("{}\n{}\n{}\n{}\n", fs::current_path().string(), source, wish,
                                   quote_command(flags));
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH"})
    recipe += variable(name) + "\n";
  if (const auto folder = arguments.text("--cache-dir"))
    setenv("SOFTWARP_CACHE_DIR", folder->c_str(), 1);
  const std::string cache = cache_directory("programs");
  std::string program = fmt::format("{}/{:016x}", cache, std::hash<std::string>()(recipe));

  for (const std::string& nvcc : nvccs) recipe += stamp(nvcc);
  recipe += stamp(own_compiler());
  // Flags may name further sources and libraries.
  for (const std::string& flag : flags)
    if (std::error_code ignored; fs::is_regular_file(flag, ignored)) recipe += stamp(flag);
  if (!cache.empty() && is_current(program, recipe)) return program;

  Words command = {choose_compiler(wish, nvccs, target),
                   source.starts_with('-') ? "./" + source : source};
  command.insert(command.end(), flags.begin(), flags.end());
  if (cache.empty()) return compile_once(command, source);
  const ScratchFolder scratch(cache);
  if (scratch.path().empty()) return compile_once(command, source);

  const std::string stamps = compile(command, source, scratch.path());
  fs::rename(scratch.path() + "/program", program);
  write_file(scratch.path() + "/inputs", recipe + stamp(program) + stamps);
  fs::rename(scratch.path() + "/inputs", program + ".inputs");
  remove_oldest(cache);
  return program;
}

}  // namespace softwarp::cli
