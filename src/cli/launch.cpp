#include "cli/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/environment.h"
#include "cli/source_program.h"
#include "support/file.h"
#include "support/host/cpu.h"
#include "support/message.h"
#include "support/process.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> environment;
};

// A script that can be started by itself has chosen its own interpreter.
bool needs_python(const std::string& program) {
  std::error_code ignored;
  if (!has_ending(program, {".py"}) || !std::filesystem::is_regular_file(program, ignored))
    return false;
  if (!contains(program, "/") || access(program.c_str(), X_OK | R_OK) != 0) return true;
  const MappedFile script(program);
  const std::string_view line = script.bytes().substr(0, script.bytes().find('\n'));
  return !line.starts_with("#!") || line.ends_with('\r');
}

std::string python() {
  const std::string chosen = variable("SOFTWARP_PYTHON");
  return chosen.empty() ? "python3" : chosen;
}

Launch prepare(const Arguments& arguments, const std::string& preload = {}) {
  if (!host::has_baseline())
    throw std::runtime_error(
        "this CPU lacks AVX2 or FMA, which Softwarp needs; in a virtual machine, pass the host's "
        "CPU model through");
  // This process uses the cache too.
  if (const auto folder = arguments.text("--cache-dir"))
    setenv("SOFTWARP_CACHE_DIR", folder->c_str(), 1);
  expose_packaged_toolkit();
  Launch launch{arguments.operands, program_environment(arguments, preload)};
  if (has_ending(launch.command[0], {".cu"}))
    launch.command[0] = program_from_source(launch.command[0], arguments);
  else if (needs_python(launch.command[0]))
    launch.command.insert(launch.command.begin(), python());
  return launch;
}

std::string why_it_cannot_run(const std::string& program, int error) {
  std::error_code ignored;
  const auto status = std::filesystem::status(program, ignored);
  if (is_directory(status)) return "it is a folder";
  if (!is_regular_file(status)) return std::strerror(error);
  const std::string word = quote_command({program});
  if (has_ending(program, {".sh"}))
    return "give its interpreter first, as in: softwarp run bash " + word;
  if (has_ending(program, {".c", ".cc", ".cpp", ".cxx", ".cuh", ".ptx", ".cubin", ".o"}))
    return "it is no program, and only FILE.cu is compiled; build it first";
  if (access(program.c_str(), X_OK) != 0) return "it is not executable; try chmod +x " + word;
  if (!contains(program, "/")) return fmt::format("it is not on PATH; did you mean ./{}?", program);
  if (error != ENOENT) return std::strerror(error);
  return "the interpreter or loader that it names is missing; a script must not have CRLF line "
         "ends";
}

// Returns only if it fails, with a shell's status.
int execute(Launch& launch) {
  for (std::string& variable : launch.environment) putenv(variable.data());
  std::vector<char*> words;
  words.reserve(launch.command.size() + 1);
  for (std::string& word : launch.command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());

  const int error = errno;
  say(printable(fmt::format("cannot run {}: {}", words[0], why_it_cannot_run(words[0], error))));
  return error == ENOENT ? kNotFound : kCannotExecute;
}

}  // namespace

std::vector<Option> launch_options(const std::vector<Option>& more) {
  std::vector<Option> options = {
      {"--gpu", "ID", "An id from `softwarp gpus`, a target or a JSON file (h100)", "SOFTWARP_GPU"},
      {"--gpus", "N", "How many GPUs the program sees (1)", "SOFTWARP_GPUS"},
      {"--engine",
       "NAME",
       "What runs kernels",
       "SOFTWARP_ENGINE",
       {"auto", "jit", "quick", "interp"}},
      {"--threads", "N", "CPU threads that run kernels (one a core)", "SOFTWARP_THREADS"},
      {"--driver", "VERSION", "Act as this driver, such as 535 or 12.2", "SOFTWARP_DRIVER"},
      {"--other-ptx", "", "Run the PTX of another target for a cubin that lacks its own",
       "SOFTWARP_OTHER_PTX"},
      {"--timeout", "SECONDS", "Stop a kernel that runs for longer", "SOFTWARP_TIMEOUT"},
      {"--schedule-seed", "N", "Shuffle streams, blocks and warps", "SOFTWARP_SCHEDULE_SEED"},
      {"--memory-limit", "SIZE", "Cap each GPU's memory, such as 2G", "SOFTWARP_MEMORY_LIMIT"},
      {"--cache-dir", "FOLDER", "Where compiled code is kept", "SOFTWARP_CACHE_DIR"},
      {"--compiler",
       "NAME",
       "What compiles FILE.cu",
       "SOFTWARP_COMPILER",
       {"auto", "nvcc", "softwarp-nvcc"}},
      {"--compile-flags", "FLAGS", "More flags for FILE.cu", "SOFTWARP_COMPILE_FLAGS"},
  };
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

arch::Gpu chosen_gpu(const Arguments& arguments) {
  return arch::find_gpu(arguments.text("--gpu").value_or(std::string(arch::kDefaultGpu)));
}

void become_program(const Arguments& arguments) {
  Launch launch = prepare(arguments);
  _exit(execute(launch));
}

PreparedProgram prepare_program(const Arguments& arguments, const std::string& preload) {
  const Launch launch = prepare(arguments, preload);
  return {launch.command[0], [own = launch]() mutable { return execute(own); }};
}

ObservedRun::ObservedRun(const Arguments& arguments, const char* folder_variable,
                         const std::vector<std::string>& environment, const std::string& preload) {
  Launch launch = prepare(arguments, preload);
  folder_.emplace("softwarp");
  launch.environment.insert(launch.environment.end(), environment.begin(), environment.end());
  launch.environment.push_back(fmt::format("{}={}", folder_variable, folder()));
  end_ = process_.emplace(folder(), [&] { return execute(launch); }).wait();
  if (end_.has_returned) throw Stopped{end_};
}

}  // namespace softwarp::cli
