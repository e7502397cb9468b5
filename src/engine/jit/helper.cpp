#include "engine/jit/helper.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <vector>

#include "engine/jit/descriptor.h"
#include "support/paths.h"

namespace softwarp::engine::jit {
namespace {

struct Spawn {
  char* const* arguments;
  char* const* environment;
  int input, output;
  alignas(16) char stacks[2][1 << 15];
};

// Both steps share the program's memory, so they make nothing but system calls.
int become_helper(void* opaque) {
  const auto& spawn = *static_cast<Spawn*>(opaque);
  const long input = syscall(SYS_fcntl, spawn.input, F_DUPFD, 3);
  const long output = syscall(SYS_fcntl, spawn.output, F_DUPFD, 3);
  syscall(SYS_dup2, input, STDIN_FILENO);
  syscall(SYS_dup2, output, STDOUT_FILENO);
  syscall(SYS_dup2, output, STDERR_FILENO);
  syscall(SYS_close_range, 3, ~0U, 0);
  syscall(SYS_execve, spawn.arguments[0], spawn.arguments, spawn.environment);
  return 1;
}

// The helper is a grandchild, and its parent ends without a signal: the program's own wait() and
// SIGCHLD handler never learn of either.
int start_and_leave(void* opaque) {
  clone(become_helper, std::end(static_cast<Spawn*>(opaque)->stacks[1]),
        CLONE_VM | CLONE_VFORK | SIGCHLD, opaque);
  return 0;
}

void start_helper(const std::string& cache_path, int input, int output) {
  std::vector<std::string> variables;
  for (const char* name : {kCpuVariable, kDumpVariable, kSizeVariable})
    if (const char* value = std::getenv(name))
      variables.push_back(name + ("=" + std::string(value)));
  std::vector<char*> environment;
  environment.reserve(variables.size() + 1);
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  std::string program = helper_path();
  std::string entry = cache_path;
  char* const arguments[] = {program.data(), entry.data(), nullptr};
  Spawn spawn{arguments, environment.data(), input, output};

  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child =
      clone(start_and_leave, std::end(spawn.stacks[0]), CLONE_VM | CLONE_VFORK, &spawn);
  if (child > 0) waitpid(child, nullptr, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

std::string helper_path() { return install_root() + "/libexec/softwarp/softwarp-jit"; }

std::string ask_helper(std::string_view request, const std::string& cache_path) {
  const int input = memfd_create("softwarp-request", MFD_CLOEXEC);
  int output[2];
  std::string answer;
  if (write_all(input, request) && lseek(input, 0, SEEK_SET) == 0 &&
      pipe2(output, O_CLOEXEC) == 0) {
    start_helper(cache_path, input, output[1]);
    close(output[1]);
    answer = read_all(output[0]);
    close(output[0]);
  }
  close(input);
  return answer;
}

}  // namespace softwarp::engine::jit
