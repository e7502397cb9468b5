#include "cli/launch.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "cli/environment.h"
#include "cli/source_program.h"
#include "support/host/cpu.h"
#include "support/message.h"

namespace softwarp::cli {
namespace {

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> environment;
};

Launch prepare(const Arguments& arguments, const LaunchExtras& extras) {
  if (!host::has_baseline())
    throw std::runtime_error(
        "this CPU lacks AVX2 or FMA, which Softwarp needs; in a virtual machine, pass the host's "
        "CPU model through");
  // This process uses the cache too.
  if (const auto folder = arguments.text("--cache-dir"))
    setenv("SOFTWARP_CACHE_DIR", folder->c_str(), 1);
  Launch launch{arguments.operands, program_environment(arguments)};
  launch.environment.insert(launch.environment.end(), extras.environment.begin(),
                            extras.environment.end());
  if (launch.command[0].ends_with(".cu") || launch.command[0].ends_with(".CU"))
    launch.command[0] = program_from_source(launch.command[0], arguments, extras.compile_flags);
  return launch;
}

[[noreturn]] void execute(Launch& launch) {
  for (std::string& variable : launch.environment) putenv(variable.data());
  std::vector<char*> words;
  words.reserve(launch.command.size() + 1);
  for (std::string& word : launch.command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());

  const int error = errno;
  const bool is_here = error == ENOENT && !std::strchr(words[0], '/') && !access(words[0], X_OK);
  say(fmt::format("cannot run {}: {}{}", words[0], std::strerror(error),
                  is_here ? fmt::format("; did you mean ./{}?", words[0]) : ""));
  _exit(error == ENOENT ? kNotFound : kCannotExecute);
}

}  // namespace

std::vector<Option> launch_options(const std::vector<Option>& more) {
  std::vector<Option> options = {
      {"--gpu", "ID", "An id from `softwarp gpus`, a target or a JSON file (h100)", "SOFTWARP_GPU"},
      {"--gpus", "N", "How many GPUs the program sees (1)", "SOFTWARP_GPUS"},
      {"--engine", "NAME", "What runs kernels", "SOFTWARP_ENGINE", {"auto", "jit", "interp"}},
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

void become_program(const Arguments& arguments, const LaunchExtras& extras) {
  Launch launch = prepare(arguments, extras);
  execute(launch);
}

ProgramEnd wait_for_program(const Arguments& arguments, const LaunchExtras& extras) {
  Launch launch = prepare(arguments, extras);
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&watched, signal);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &watched, &before);
  std::fflush(nullptr);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    execute(launch);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info;
    const int signal = sigwaitinfo(&watched, &info);
    // The terminal has sent its own signals to the child already.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), WTERMSIG(status)};
  return {WEXITSTATUS(status)};
}

int end_like(const ProgramEnd& end) {
  if (end.signal != 0) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    std::fflush(nullptr);
    std::signal(end.signal, SIG_DFL);
    std::raise(end.signal);
  }
  return end.exit_status;
}

}  // namespace softwarp::cli
