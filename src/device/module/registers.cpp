#include "device/module/registers.h"

#include <fmt/core.h>

#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "binary/cubin.h"
#include "device/base/settings.h"
#include "ptx/program.h"
#include "support/cache.h"
#include "support/file.h"
#include "support/host/limits.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/toolkits.h"

namespace softwarp::device {
namespace {

void limit_time(int process) {
  constexpr uint32_t kCpuSeconds = 120;
  host::limit_cpu_time(process, kCpuSeconds);
}

std::optional<std::string> find_ptxas() {
  if (auto found = find_program("ptxas")) return found;
  for (const std::string& toolkit : toolkit_folders()) {
    if (auto found = find_program(toolkit + "/bin/ptxas")) return found;
  }
  return std::nullopt;
}

std::vector<std::string> command_for(const std::string& ptxas, const ptx::Excerpt& excerpt) {
  const ptx::Header header = ptx::read_header(excerpt.text);
  std::string target = fmt::format("-arch=sm_{}", settings().gpu.capability());
  if (header.suffix != 0) target += header.suffix;
  std::vector<std::string> command{ptxas, target};
  if (excerpt.is_relocatable) command.emplace_back("--compile-only");
  // The other options are the binary's to choose, and some of them name files to write.
  std::istringstream words(excerpt.options);
  for (std::string word; words >> word;) {
    if (word.starts_with("-maxrregcount=") || word == "-g") command.push_back(word);
  }
  return command;
}

// A line for each kernel, with its name, registers and stack. Empty if ptxas refuses.
std::string assemble(std::vector<std::string> command, std::string_view text) {
  const ScratchFolder scratch("softwarp");
  const std::string input = scratch.path() + "/module.ptx";
  const std::string output = scratch.path() + "/module.cubin";
  write_file(input, text);
  command.insert(command.end(), {input, "-o", output});
  // The status is lost if the program ignores SIGCHLD, so the output file is the judge.
  run_process(command,
              {.output = Output::capture, .environment = {"LD_PRELOAD"}, .on_start = limit_time});
  std::string table;
  if (!std::filesystem::exists(output)) return table;
  for (const binary::KernelResources& kernel : binary::read_cubin(read_file(output)).kernels)
    table += fmt::format("{} {} {}\n", kernel.name, kernel.registers, kernel.local_bytes);
  return table;
}

std::string ask_ptxas(const ptx::Excerpt& excerpt) {
  const std::optional<std::string> ptxas = find_ptxas();
  if (!ptxas) return {};
  const std::vector<std::string> command = command_for(*ptxas, excerpt);
  try {
    const CacheEntry entry(CacheKind::registers,
                           {"name, registers, stack", quote_command(command),
                            std::to_string(std::filesystem::file_size(*ptxas)), excerpt.text});
    if (std::optional<std::string> cached = entry.read()) return std::move(*cached);
    std::string table = assemble(command, excerpt.text);
    if (!table.empty()) entry.write(table);
    return table;
  } catch (const std::runtime_error&) {  // no room for the files, or a cubin that we cannot read
    return {};
  }
}

}  // namespace

std::optional<RegisterCount> RegisterCounts::of(const ptx::Program& program, size_t kernel) {
  const std::lock_guard lock(mutex_);
  if (known_.contains(kernel)) return known_[kernel];
  const ptx::Excerpt excerpt = program.excerpt_with(kernel);
  std::map<std::string, std::optional<RegisterCount>> by_name;
  std::istringstream table(ask_ptxas(excerpt));
  std::string name;
  for (RegisterCount found; table >> name >> found.count >> found.stack_size;) {
    if (found.count != 0) by_name[name] = found;
  }
  for (const size_t index : excerpt.kernels) known_[index] = by_name[program.kernels()[index].name];
  return known_[kernel];
}

}  // namespace softwarp::device
