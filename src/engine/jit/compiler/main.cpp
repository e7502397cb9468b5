// softwarp-jit CACHE_FILE CPU_SIGNATURE CPU_LEVEL: a request on standard input, its image on
// standard output. The CPU is the one that the program sees.
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/helper.h"
#include "support/host/cpu.h"
#include "support/host/descriptor.h"

int main(int argc, char** argv) {
  using namespace softwarp;
  using namespace softwarp::engine::jit;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  // The process may outlive the program, to finish a cache entry, but not for ever.
  constexpr rlimit kCpuSeconds{300, 300};
  setrlimit(RLIMIT_CPU, &kCpuSeconds);
  try {
    const std::string input = argc == 4 ? host::read_all(STDIN_FILENO) : "";
    std::optional<Request> request = decode_request(input);
    if (!request)
      throw std::runtime_error(
          "softwarp-jit serves only the libraries that it was built with; install both again");
    if (argv[2] != host::cpu_signature()) setenv(kCpuVariable, argv[3], 0);
    const char* folder = std::getenv(kDumpVariable);
    const std::string dump_prefix = folder ? fmt::format("{}/{}", folder, getpid()) : "";
    if (folder) std::ofstream(dump_prefix + ".request") << input;
    const std::string image = encode(compile(std::move(*request), dump_prefix), input);
    CacheEntry(argv[1]).write(image);
    _exit(host::write_all(STDOUT_FILENO, image) ? 0 : 1);
  } catch (const std::exception& error) {
    host::write_all(STDERR_FILENO, std::string(error.what()) + "\n");
    return 1;
  }
}
