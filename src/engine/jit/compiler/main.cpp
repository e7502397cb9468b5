// softwarp-jit CACHE_FILE: a request on standard input, its image on standard output.
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "engine/jit/cache.h"
#include "engine/jit/compiler/backend.h"
#include "engine/jit/descriptor.h"
#include "engine/jit/helper.h"

int main(int argc, char** argv) {
  using namespace softwarp::engine::jit;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  // The process may outlive the program, to finish a cache entry, but not for ever.
  constexpr rlimit kCpuSeconds{300, 300};
  setrlimit(RLIMIT_CPU, &kCpuSeconds);
  try {
    const std::string input = argc == 2 ? read_all(STDIN_FILENO) : "";
    std::optional<Request> request = decode_request(input);
    if (!request)
      throw std::runtime_error(
          "softwarp-jit serves only the libraries that it was built with; install both again");
    const char* folder = std::getenv(kDumpVariable);
    const std::string dump_prefix = folder ? fmt::format("{}/{}", folder, getpid()) : "";
    if (folder) std::ofstream(dump_prefix + ".request") << input;
    const std::string image = encode(compile(std::move(*request), dump_prefix), input);
    if (*argv[1]) write_cache_entry(argv[1], image);
    _exit(write_all(STDOUT_FILENO, image) ? 0 : 1);
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, std::string(error.what()) + "\n");
    return 1;
  }
}
