// A process that has called exec always ends with SIGCHLD. So the tool is a grandchild, and its
// parent, the keeper, calls no exec, reaps it, and ends without a signal. The keeper shares the
// program's memory and suspends the thread that made it, which therefore is one of our own.
#include "support/host/unseen_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "support/host/descriptor.h"
#include "support/thread.h"

// glibc's other name for clone(). ThreadSanitizer replaces the first, and takes it for fork().
extern "C" int plain_clone(int (*body)(void*), void* stack, int flags, void* argument,
                           ...) __asm__("__clone");

namespace softwarp::host {
namespace {

struct Spawn {
  std::vector<char*> arguments, environment;
  int input, output;
  alignas(16) char stacks[2][1 << 15];
};

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The two steps that share the program's memory make nothing but system calls.
int become_tool(void* opaque) {
  const auto& spawn = *static_cast<Spawn*>(opaque);
  syscall(SYS_execve, spawn.arguments[0], spawn.arguments.data(), spawn.environment.data());
  return 1;
}

int keep(void* opaque) {
  auto& spawn = *static_cast<Spawn*>(opaque);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);  // or the program's memory would outlive it
  const long input = syscall(SYS_fcntl, spawn.input, F_DUPFD, 3);
  const long output = syscall(SYS_fcntl, spawn.output, F_DUPFD, 3);
  syscall(SYS_dup2, input, STDIN_FILENO);
  syscall(SYS_dup2, output, STDOUT_FILENO);
  syscall(SYS_dup2, output, STDERR_FILENO);
  syscall(SYS_close_range, 3, ~0U, 0);
  const int tool =
      plain_clone(become_tool, std::end(spawn.stacks[1]), CLONE_VM | CLONE_VFORK | SIGCHLD, opaque);
  if (tool > 0) syscall(SYS_wait4, tool, nullptr, 0, nullptr);
  // Under valgrind this is a fork, and would get a report of its own for exit() or kill().
  siginfo_t info{};
  info.si_signo = SIGKILL;
  info.si_code = SI_QUEUE;
  syscall(SYS_rt_sigqueueinfo, syscall(SYS_getpid), SIGKILL, &info);
  return 0;
}

}  // namespace

std::string run_unseen(std::vector<std::string> command, std::vector<std::string> environment,
                       std::string_view input) {
  const auto spawn = std::make_unique<Spawn>();
  spawn->arguments = pointers_to(command);
  spawn->environment = pointers_to(environment);
  spawn->input = memfd_create("softwarp-input", MFD_CLOEXEC);
  spawn->output = memfd_create("softwarp-output", MFD_CLOEXEC);
  std::string output;
  if (write_all(spawn->input, input) && lseek(spawn->input, 0, SEEK_SET) == 0) {
    run_in_thread("softwarp-tool", [&] {
      const int keeper =
          plain_clone(keep, std::end(spawn->stacks[0]), CLONE_VM | CLONE_VFORK, spawn.get());
      if (keeper > 0) waitpid(keeper, nullptr, __WCLONE);
    });
    if (lseek(spawn->output, 0, SEEK_SET) == 0) output = read_all(spawn->output);
  }
  close(spawn->input);
  close(spawn->output);
  return output;
}

}  // namespace softwarp::host
