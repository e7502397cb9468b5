#include "compiler/prelude_cache.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "support/cache.h"
#include "support/file.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

std::string key_of(const Build& build, const ClangPass& pass) {
  std::vector<fs::path> files{fs::recursive_directory_iterator(build.tools.prelude_directory), {}};
  std::ranges::sort(files);
  files.emplace_back(build.tools.llvm("clang"));
  files.emplace_back(build.tools.cuda_root + "/include/cuda_runtime_api.h");
  std::string key = join(pass.header_flags, "\n");
  for (const fs::path& file : files) {
    key += fmt::format("\n{}", fs::last_write_time(file).time_since_epoch().count());
  }
  return key;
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
  const CacheEntry entry(CacheKind::headers, {key_of(build, pass)});
  if (entry.path().empty()) return plain_prelude_flags(build);
  if (renew || !entry.is_intact()) {
    const ScratchFolder scratch("softwarp", build.scratch);
    const std::string header = scratch.path() + "/prelude.pch";
    Words command = pass.header_flags;
    append(command, plain_prelude_flags(build));
    append(command, {"-w", "-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates",
                     build.tools.prelude_directory + "/empty.h", "-o", header});
    // The pass itself will show what is wrong with the flags.
    if (run_process(command, {.output = Output::capture}).status != 0 ||
        !entry.write(MappedFile(header).bytes()))
      return plain_prelude_flags(build);
  }
  return {"-Xclang", "-include-pch", "-Xclang", entry.path()};
}

std::string short_hash(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace softwarp::compiler
