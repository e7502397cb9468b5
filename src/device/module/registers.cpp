#include "device/module/registers.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <filesystem>
#include <sstream>
#include <system_error>

#include "binary/cubin.h"
#include "device/base/settings.h"
#include "support/cache.h"
#include "support/file.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/toolkits.h"

namespace softwarp::device {
namespace {

std::optional<std::string> find_ptxas() {
  if (auto found = find_program("ptxas")) return found;
  for (const std::string& toolkit : toolkit_folders()) {
    if (auto found = find_program(toolkit + "/bin/ptxas")) return found;
  }
  return std::nullopt;
}

std::vector<std::string> options_for(const ptx::Source& source, const std::string& kernel,
                                     bool is_relocatable) {
  const ptx::Header header = ptx::read_header(source.text);
  std::string target = fmt::format("-arch=sm_{}", settings().gpu.capability());
  if (header.suffix != 0) target += header.suffix;
  std::vector<std::string> options{target, "--entry", kernel};
  if (is_relocatable) options.emplace_back("--compile-only");
  // The other options are the binary's to choose, and some of them name files to write.
  std::istringstream words(source.options);
  for (std::string word; words >> word;) {
    if (word.starts_with("-maxrregcount=") || word == "-g") options.push_back(word);
  }
  return options;
}

// The count is 0 if ptxas refuses.
RegisterCount assemble(std::vector<std::string> command, const ptx::Source& source,
                       const std::string& kernel) {
  const ScratchFolder scratch("softwarp");
  const std::string input = scratch.path() + "/kernel.ptx";
  const std::string output = scratch.path() + "/kernel.cubin";
  write_file(input, source.text);
  command.insert(command.end(), {input, "-o", output});
  // The status is lost if the program ignores SIGCHLD, so the output file is the judge.
  run_process(command, {Output::capture, {"LD_PRELOAD"}});
  if (!std::filesystem::exists(output)) return {};
  for (const auto& resources : binary::read_cubin(read_file(output)).kernels) {
    if (resources.name == kernel) {
      return {static_cast<uint32_t>(resources.registers), false,
              static_cast<uint32_t>(resources.local_bytes)};
    }
  }
  return {};
}

RegisterCount count_with_cache(const std::vector<std::string>& command, const ptx::Source& source,
                               const std::string& kernel) {
  const std::string folder = settings().uses_cache ? cache_directory("registers") : "";
  if (folder.empty()) return assemble(command, source, kernel);
  const std::string recipe = fmt::format("{} {} with stack", quote_command(command),
                                         std::filesystem::file_size(command[0]));
  const XXH128_hash_t key = XXH3_128bits_withSeed(source.text.data(), source.text.size(),
                                                  XXH3_64bits(recipe.data(), recipe.size()));
  // The count is the target of a link, which appears whole or not at all.
  const std::string entry = fmt::format("{}/{:016x}{:016x}", folder, key.high64, key.low64);
  std::error_code error;
  const std::string cached = std::filesystem::read_symlink(entry, error);
  RegisterCount result;
  if (std::istringstream(cached) >> result.count >> result.stack_size) return result;
  result = assemble(command, source, kernel);
  if (result.count != 0) {
    std::filesystem::create_symlink(fmt::format("{} {}", result.count, result.stack_size), entry,
                                    error);
  }
  return result;
}

}  // namespace

std::optional<RegisterCount> registers_from_ptxas(const ptx::Source& source,
                                                  const std::string& kernel, bool is_relocatable) {
  const auto ptxas = find_ptxas();
  if (!ptxas) return std::nullopt;
  std::vector<std::string> command = options_for(source, kernel, is_relocatable);
  command.insert(command.begin(), *ptxas);
  try {
    const RegisterCount result = count_with_cache(command, source, kernel);
    return result.count != 0 ? std::optional(result) : std::nullopt;
  } catch (const std::runtime_error&) {  // no room for the files, or a cubin that we cannot read
    return std::nullopt;
  }
}

}  // namespace softwarp::device
