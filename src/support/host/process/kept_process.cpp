// Between this process, the owner, and the child stands a keeper. It adopts the child's orphans,
// and is in a process group of its own, so that a signal to the job leaves it to clean up. Over a
// socket the owner sends it signals and gets the child's end. The socket closes when the owner is
// gone.
#include "support/host/process/kept_process.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <system_error>
#include <thread>

#include "support/message.h"

namespace softwarp::host {
namespace {

using namespace std::chrono_literals;

constexpr int kNotStarted = 126;

struct Order {
  int signal;
  bool has_reached_child;  // the terminal signals the whole job
};

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

sigset_t passed_signals() { return set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}); }

bool asks_to_stop(int signal) {
  const sigset_t signals = set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL});
  return sigismember(&signals, signal) == 1;
}

// Waits for a message on `line`, or for a signal, which it returns.
std::optional<signalfd_siginfo> next_signal(int signals, int line) {
  pollfd sources[] = {{line, POLLIN}, {signals, POLLIN}};
  TEMP_FAILURE_RETRY(poll(sources, 2, -1));
  signalfd_siginfo info{};
  if (sources[0].revents != 0 || read(signals, &info, sizeof info) <= 0) return std::nullopt;
  return info;
}

std::set<pid_t> own_children() {
  std::set<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc", error), end; !error && at != end;
       at.increment(error)) {
    std::string text, state;  // "ID (NAME) STATE PARENT ..."
    std::getline(std::ifstream(at->path() / "stat"), text, '\0');
    pid_t parent = 0;
    std::istringstream(text.substr(text.rfind(')') + 1)) >> state >> parent;
    const pid_t process = std::atoi(at->path().filename().c_str());
    if (process > 0 && parent == getpid()) children.insert(process);
  }
  return children;
}

// Each that ends leaves its own children to us. Those of another user cannot be ended.
void end_descendants(std::chrono::seconds grace) {
  const auto start = std::chrono::steady_clock::now();
  for (std::set<pid_t> asked;; std::this_thread::sleep_for(2ms)) {
    pid_t ended = 0;
    while ((ended = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) asked.erase(ended);
    const auto waited = std::chrono::steady_clock::now() - start;
    if (ended < 0 || waited > grace + 5s) return;
    for (const pid_t child : own_children())
      if (asked.insert(child).second || waited >= grace)
        kill(child, waited < grace ? SIGTERM : SIGKILL);
  }
}

// The child's status, or nothing if the owner has gone first.
std::optional<int> watch_child(pid_t child, int line) {
  const sigset_t child_ended = set_of({SIGCHLD});
  const int signals = signalfd(-1, &child_ended, 0);
  bool was_told_to_stop = false;
  while (true) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (ended != child) continue;
      // A signal to the whole job may have ended it before the owner could tell us.
      if (was_told_to_stop || (WIFSIGNALED(status) && asks_to_stop(WTERMSIG(status))))
        end_descendants(2s);
      return status;
    }
    if (next_signal(signals, line)) continue;
    Order order{};
    if (read(line, &order, sizeof order) != sizeof order) return std::nullopt;
    was_told_to_stop |= asks_to_stop(order.signal);
    if (!order.has_reached_child) kill(child, order.signal);
  }
}

[[noreturn]] void be_child(pid_t keeper, const sigset_t& mask, const std::function<int()>& body,
                           bool& has_returned) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  int status = kNotStarted;
  try {
    if (getppid() == keeper) status = body();
  } catch (const std::exception& error) {
    say(error.what());
  }
  has_returned = true;
  _exit(status);
}

[[noreturn]] void be_keeper(int line, const std::string& folder, const sigset_t& mask,
                            const std::function<int()>& body) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t keeper = getpid();
  const pid_t child = shared != MAP_FAILED ? fork() : -1;
  if (child == 0) be_child(keeper, mask, body, *static_cast<bool*>(shared));
  setpgid(0, 0);
  prctl(PR_SET_NAME, "sw-keeper");  // spared by a kill of all that is called softwarp

  ProcessEnd end{kNotStarted, 0, true};
  if (child < 0) {
    say(std::system_error(errno, std::generic_category(), "cannot start a process").what());
  } else if (const auto status = watch_child(child, line)) {
    end.signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
    end.exit_status = end.signal != 0 ? 128 + end.signal : WEXITSTATUS(*status);
    end.has_returned = *static_cast<bool*>(shared);
  } else {
    end_descendants(0s);
  }
  send(line, &end, sizeof end, MSG_NOSIGNAL);
  for (Order late{}; read(line, &late, sizeof late) > 0;) continue;
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  _exit(0);
}

}  // namespace

KeptProcess::KeptProcess(const std::string& folder, const std::function<int()>& body) {
  const sigset_t passed = passed_signals();
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &passed, &mask_before_);
  std::fflush(nullptr);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 || (keeper_ = fork()) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  close(ends[keeper_ == 0 ? 0 : 1]);
  if (keeper_ == 0) be_keeper(ends[1], folder, mask_before_, body);
  line_ = ends[0];
}

KeptProcess::~KeptProcess() {
  close(line_);
  TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
}

ProcessEnd KeptProcess::wait() {
  const sigset_t passed = passed_signals();
  const int signals = signalfd(-1, &passed, SFD_CLOEXEC | SFD_NONBLOCK);
  while (const auto info = next_signal(signals, line_)) {
    const Order order{static_cast<int>(info->ssi_signo), info->ssi_code == SI_KERNEL};
    send(line_, &order, sizeof order, MSG_NOSIGNAL);
  }
  ProcessEnd end{128 + SIGKILL, SIGKILL};  // as it is if the keeper was killed
  TEMP_FAILURE_RETRY(read(line_, &end, sizeof end));
  // These were meant for the child, and must not cost its report.
  for (signalfd_siginfo late{}; read(signals, &late, sizeof late) > 0;) continue;
  close(signals);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
  return end;
}

int end_like(const ProcessEnd& end) {
  if (end.signal != 0) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    std::fflush(nullptr);
    std::signal(end.signal, SIG_DFL);
    std::raise(end.signal);
  }
  return end.exit_status;
}

}  // namespace softwarp::host
