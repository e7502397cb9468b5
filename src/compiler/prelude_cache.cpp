#include "compiler/prelude_cache.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "support/paths.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

// Each takes about 10 MB.
constexpr size_t kMaxCachedHeaders = 48;

std::string key_of(const Build& build, const ClangPass& pass) {
  std::vector<fs::path> files{fs::recursive_directory_iterator(build.tools.prelude_directory), {}};
  std::ranges::sort(files);
  files.emplace_back(build.tools.llvm("clang"));
  files.emplace_back(build.tools.cuda_root + "/include/cuda_runtime_api.h");
  std::string key = join(pass.header_flags, "\n");
  for (const fs::path& file : files) {
    key += fmt::format("\n{}", fs::last_write_time(file).time_since_epoch().count());
  }
  return short_hash(key);
}

Words plain_prelude_flags(const Build& build) {
  return {"-include", build.tools.prelude_directory + "/prelude.h"};
}

}  // namespace

Words plain_command(const Build& build, const ClangPass& pass) {
  Words command = pass.header_flags;
  append(command, plain_prelude_flags(build));
  append(command, pass.source_flags);
  return command;
}

Words prelude_flags(const Build& build, const ClangPass& pass, bool renew) {
  const std::string directory = cache_directory("headers");
  if (directory.empty()) return plain_prelude_flags(build);
  const std::string path = fmt::format("{}/{}.pch", directory, key_of(build, pass));
  std::error_code is_missing;
  fs::last_write_time(path, fs::file_time_type::clock::now(), is_missing);
  if (is_missing || renew) {
    // Clang writes to another name and renames, so nobody reads half a file.
    Words command = pass.header_flags;
    append(command, plain_prelude_flags(build));
    append(command, {"-w", "-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates",
                     build.tools.prelude_directory + "/empty.h", "-o", path});
    // The pass itself will show what is wrong with the flags.
    if (run_process(command, {.output = Output::capture}).status != 0)
      return plain_prelude_flags(build);
    keep_newest(directory, kMaxCachedHeaders);
  }
  return {"-Xclang", "-include-pch", "-Xclang", path};
}

std::string short_hash(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace softwarp::compiler
