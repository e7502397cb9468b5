// softwarp-jit CPU_SIGNATURE CPU_LEVEL, for the CPU that the program sees. Standard input and
// output are a mailbox. A message is a Job, and its answer an Image.
#include <fmt/core.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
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
constexpr int kKeptMemory = 32 << 20;

constexpr const char* kMismatch =
    "softwarp-jit serves only the libraries that it was built with; install both again";

std::string do_job(std::string_view message) {
  const std::optional<Job> job = decode_job(message);
  std::optional<Request> request = job ? decode_request(job->request) : std::nullopt;
  if (!request) throw std::runtime_error(kMismatch);
  static int count = 0;
  const char* folder = std::getenv(kDumpVariable);
  const std::string dump_prefix = folder ? fmt::format("{}/{}-{}", folder, getpid(), ++count) : "";
  std::string image = encode(compile(std::move(*request), job->effort, dump_prefix), job->request);
  CacheEntry(job->entry).write(image);
  return image;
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
  const host::Mailbox mailbox{STDIN_FILENO, STDOUT_FILENO};
  do {
    const std::optional<std::string> job = mailbox.receive();
    if (!job || !mailbox.send(do_job(*job))) return;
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
  // Each job frees all that it has allocated, and the next would fault the same pages in again.
  mallopt(M_TRIM_THRESHOLD, engine::jit::kKeptMemory);
  mallopt(M_MMAP_THRESHOLD, engine::jit::kKeptMemory);
  mallopt(M_MXFAST, 0);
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
