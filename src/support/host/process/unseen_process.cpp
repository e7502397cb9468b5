// A process that has called exec always ends with SIGCHLD. So the tool is a grandchild, and its
// parent, the keeper, calls no exec, reaps it, and ends without a signal. The keeper shares the
// program's memory and suspends the thread that made it, which therefore is one of our own.
#include "support/host/process/unseen_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <utility>

#include "support/host/descriptor.h"
#include "support/thread.h"

// glibc's other name for clone(). ThreadSanitizer replaces the first, and takes it for fork().
extern "C" int plain_clone(int (*body)(void*), void* stack, int flags, void* argument,
                           ...) __asm__("__clone");

namespace softwarp::host {
namespace {

struct Spawn {
  std::vector<char*> arguments, environment;
  int input, output, errors;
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
  const long errors = syscall(SYS_fcntl, spawn.errors, F_DUPFD, 3);
  syscall(SYS_dup2, input, STDIN_FILENO);
  syscall(SYS_dup2, output, STDOUT_FILENO);
  syscall(SYS_dup2, errors, STDERR_FILENO);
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

// Holds the calling thread until the tool has ended.
void run_tool(std::vector<std::string>& command, std::vector<std::string>& environment, int input,
              int output, int errors) {
  const auto spawn = std::make_unique<Spawn>();
  spawn->arguments = pointers_to(command);
  spawn->environment = pointers_to(environment);
  spawn->input = input;
  spawn->output = output;
  spawn->errors = errors;
  const int keeper =
      plain_clone(keep, std::end(spawn->stacks[0]), CLONE_VM | CLONE_VFORK, spawn.get());
  if (keeper > 0) waitpid(keeper, nullptr, __WCLONE);
}

std::string read_and_close(int file) {
  std::string bytes = lseek(file, 0, SEEK_SET) == 0 ? read_all(file) : "";
  close(file);
  return bytes;
}

}  // namespace

std::string run_unseen(std::vector<std::string> command, std::vector<std::string> environment,
                       std::string_view input) {
  const int given = memfd_create("softwarp-input", MFD_CLOEXEC);
  const int output = memfd_create("softwarp-output", MFD_CLOEXEC);
  if (write_all(given, input) && lseek(given, 0, SEEK_SET) == 0)
    run_in_thread("softwarp-tool", [&] { run_tool(command, environment, given, output, output); });
  close(given);
  return read_and_close(output);
}

struct UnseenServer::Link {
  std::vector<std::string> command, environment;
  std::mutex mutex;  // held while the mailbox is in use
  std::condition_variable ended;
  Mailbox mailbox;
  int far_end = -1;
  bool is_running = false;
  std::string last_words;

  void close_all() {
    for (int* descriptor : {&mailbox.socket, &mailbox.file, &far_end})
      close(std::exchange(*descriptor, -1));
  }

  void run() {
    const int errors = memfd_create("softwarp-errors", MFD_CLOEXEC);
    run_tool(command, environment, far_end, mailbox.file, errors);
    // A forked child may hold that end too, so closing it would wake nobody.
    shutdown(far_end, SHUT_RDWR);
    const std::lock_guard lock(mutex);
    close_all();
    last_words = read_and_close(errors);
    is_running = false;
    ended.notify_all();
  }
};

UnseenServer::UnseenServer(std::vector<std::string> command, std::vector<std::string> environment)
    : link_(std::make_shared<Link>()) {
  link_->command = std::move(command);
  link_->environment = std::move(environment);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  link_->mailbox = {ends[0], memfd_create("softwarp-mailbox", MFD_CLOEXEC)};
  link_->far_end = ends[1];
}

UnseenServer::~UnseenServer() {
  last_words();
  link_->close_all();
}

std::optional<std::string> UnseenServer::ask(std::string_view message) {
  const std::lock_guard lock(link_->mutex);
  if (!link_->mailbox.send(message)) return {};
  if (!link_->is_running)
    link_->is_running = start_thread("softwarp-tool", [link = link_] { link->run(); });
  return link_->is_running ? link_->mailbox.receive() : std::nullopt;
}

std::string UnseenServer::last_words() {
  std::unique_lock lock(link_->mutex);
  shutdown(link_->mailbox.socket, SHUT_RDWR);
  link_->ended.wait(lock, [&] { return !link_->is_running; });
  return link_->last_words;
}

}  // namespace softwarp::host
