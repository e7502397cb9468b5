// softwarp-jit CPU_SIGNATURE CPU_LEVEL, for the CPU that the program sees. Standard input is a
// socket. Each job is two messages, a cache entry's path and a request, and is answered by an
// image.
#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <span>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/helper.h"
#include "support/host/cpu.h"
#include "support/host/descriptor.h"

namespace softwarp::engine::jit {
namespace {

constexpr int kIdleMilliseconds = 1000;
// The process may outlive the program, to finish a cache entry, but not for ever.
constexpr rlim_t kCpuSeconds = 300;
// It ends between two jobs when it has used this much of that time.
constexpr time_t kCpuSecondsOfService = 10;

constexpr const char* kMismatch =
    "softwarp-jit serves only the libraries that it was built with; install both again";

void do_job(const std::string& entry, const std::string& input) {
  std::optional<Request> request = decode_request(input);
  if (!request) throw std::runtime_error(kMismatch);
  static int count = 0;
  const char* folder = std::getenv(kDumpVariable);
  const std::string dump_prefix = folder ? fmt::format("{}/{}-{}", folder, getpid(), ++count) : "";
  const std::string image = encode(compile(std::move(*request), dump_prefix), input);
  CacheEntry(entry).write(image);
  host::send_message(STDIN_FILENO, image);
}

bool is_wanted() {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return used.ru_utime.tv_sec < kCpuSecondsOfService && poll(&input, 1, kIdleMilliseconds) > 0;
}

void serve(std::span<char*> arguments) {
  if (arguments.size() != 3) throw std::runtime_error(kMismatch);
  if (arguments[1] != host::cpu_signature()) setenv(kCpuVariable, arguments[2], 0);
  do {
    const std::optional<std::string> entry = host::receive_message(STDIN_FILENO);
    const std::optional<std::string> input = host::receive_message(STDIN_FILENO);
    if (!entry || !input) return;
    do_job(*entry, *input);
  } while (is_wanted());
}

}  // namespace
}  // namespace softwarp::engine::jit

int main(int argc, char** argv) {
  using namespace softwarp;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  constexpr rlimit kLimit{engine::jit::kCpuSeconds, engine::jit::kCpuSeconds};
  setrlimit(RLIMIT_CPU, &kLimit);
  try {
    engine::jit::serve({argv, argv + argc});
    _exit(0);
  } catch (const std::exception& error) {
    host::write_all(STDERR_FILENO, std::string(error.what()) + "\n");
    return 1;
  }
}
