#include "compiler/plan/prelude_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "compiler/error.h"
#include "compiler/helper/settings.h"
#include "support/cache.h"
#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

// Clang itself notices a change to the system's headers, and to its own version.
std::string key_of(const Build& build, const ClangPass& pass) {
  std::vector<fs::path> files{fs::recursive_directory_iterator(build.tools.prelude_directory), {}};
  std::ranges::sort(files);
  files.emplace_back(build.tools.helper);
  std::string key = join(pass.header_flags, "\n");
  for (const fs::path& file : files) {
    key += fmt::format("\n{}", fs::last_write_time(file).time_since_epoch().count());
  }
  return key;
}

Words reading(const ClangPass& pass, const std::string& precompiled) {
  return command_of(pass, {"-Xclang", "-include-pch", "-Xclang", precompiled});
}

}  // namespace

Words plain_command(const Build& build, const ClangPass& pass) {
  return command_of(pass, {"-include", build.tools.prelude_directory + "/prelude.h"});
}

void run_with_precompiled_prelude(const Build& build, const ClangPass& pass) {
  const CacheEntry entry(CacheKind::headers, {key_of(build, pass)});
  if (entry.is_intact()) {
    ClangPass cached = pass;
    cached.helper_flags.emplace_back("-cached-prelude");
    const int status = status_of_tool(reading(cached, entry.path()));
    if (status == 0) return;
    if (status != kStalePrelude) throw ToolFailed{status};
  }
  const ScratchFolder scratch("softwarp-nvcc");
  const std::string precompiled = scratch.path() + "/prelude.pch";
  ClangPass maker = pass;
  maker.source_flags = {"-w",
                        "-S",
                        "-Xclang",
                        "-emit-pch",
                        "-fpch-instantiate-templates",
                        build.tools.prelude_directory + "/empty.h",
                        "-o",
                        precompiled};
  run_tool(plain_command(build, maker));
  entry.write(MappedFile(precompiled).bytes());
  run_tool(reading(pass, precompiled));
}

}  // namespace softwarp::compiler
