#include "cli/environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "arch/gpu_file.h"
#include "arch/toolkit.h"
#include "cli/launch.h"
#include "support/cache.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/toolkits.h"

namespace softwarp::cli {
namespace {

constexpr int kMaxGpus = 16;
constexpr int kMaxThreads = 1024;

// Reads "1000000", "512M", "1.5GiB" or "2gb". The units are powers of 1024.
unsigned long long parse_size(const std::string& text) {
  double number = 0;
  const char* const last = text.data() + text.size();
  std::string unit(std::from_chars(text.data(), last, number).ptr, last);
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  for (const std::string letter : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == letter || unit == letter + "B" || unit == letter + "IB";
    if (matches && number >= 1 && number < std::ldexp(1, 60))
      return static_cast<unsigned long long>(number);
    number *= 1024;
  }
  throw std::runtime_error(
      fmt::format("--memory-limit takes a size such as 512M or 2G, not '{}'", text));
}

// Paths become absolute, since the program may change its folder.
void add_options(std::vector<std::string>& environment, const Arguments& arguments) {
  const auto set = [&](const char* name, const auto& value) {
    if (value) environment.push_back(fmt::format("SOFTWARP_{}={}", name, *value));
  };
  const auto absolute = [](const std::string& path) {
    return std::optional(std::filesystem::absolute(path).string());
  };
  if (const auto name = arguments.text("--gpu")) {
    chosen_gpu(arguments);
    set("GPU", arch::names_gpu_file(*name) ? absolute(*name) : name);
  }
  if (arguments.has("--other-ptx")) environment.emplace_back("SOFTWARP_OTHER_PTX=1");
  set("GPUS", arguments.integer("--gpus", 1, kMaxGpus));
  set("ENGINE", arguments.text("--engine"));
  set("THREADS", arguments.integer("--threads", 1, kMaxThreads));
  set("TIMEOUT", arguments.real("--timeout", 0.001, 1e7));
  set("SCHEDULE_SEED", arguments.integer("--schedule-seed", 0, LLONG_MAX));
  if (const auto name = arguments.text("--driver")) {
    arch::find_driver(*name);
    set("DRIVER", name);
  }
  if (const auto size = arguments.text("--memory-limit"))
    set("MEMORY_LIMIT", std::optional(parse_size(*size)));
  if (const auto folder = arguments.text("--cache-dir"); folder && !folder->empty())
    set("CACHE_DIR", absolute(*folder));
}

std::string with_first(const char* name, const std::string& item, char separator = ':') {
  const std::string rest = variable(name);
  return fmt::format("{}={}", name, rest.empty() ? item : item + separator + rest);
}

// A user's own preloads stay first, as a sanitizer's runtime must.
std::string with_last(const char* name, const std::string& item, char separator = ':') {
  const std::string rest = variable(name);
  if (std::ranges::count(split(rest, separator), item) != 0)
    return fmt::format("{}={}", name, rest);
  return fmt::format("{}={}", name, rest.empty() ? item : rest + separator + item);
}

void add_libraries(std::vector<std::string>& environment, const std::string& preload) {
  const std::string folder = install_root() + "/lib/softwarp";
  if (folder.find_first_of(":;") != std::string::npos)
    throw std::runtime_error(fmt::format(
        "the dynamic linker cannot use a path with a colon or semicolon: move Softwarp out of {}",
        install_root()));
  // LD_PRELOAD cannot hold a space, but a bare name is looked up in LD_LIBRARY_PATH.
  const std::string prefix = folder.find(' ') == std::string::npos ? folder + "/" : "";
  environment.push_back(with_first("LD_LIBRARY_PATH", folder));
  environment.push_back(with_last("LD_PRELOAD", prefix + "libsoftwarp_shim.so"));
  if (!preload.empty()) environment.back() += ":" + prefix + preload;
  environment.push_back(with_last("LD_AUDIT", folder + "/libsoftwarp_audit.so"));
  // The shim says the same, but a program's own __asan_default_options would hide that.
  environment.push_back(with_first("ASAN_OPTIONS", "verify_asan_link_order=0"));
  if (!contains(install_root(), " "))
    environment.push_back(
        with_last("VALGRIND_OPTS",
                  "--suppressions=" + install_root() + "/share/softwarp/valgrind.supp", ' '));
}

// For programs that compile kernels as they run, or look for a GPU first.
void add_client_support(std::vector<std::string>& environment) {
  const auto set_default = [&](const char* name, const std::string& value) {
    if (variable(name).empty()) environment.push_back(fmt::format("{}={}", name, value));
  };
  environment.push_back(with_last("NVCC_APPEND_FLAGS", "-lineinfo", ' '));
  // Cubins that were cached for a real GPU have no PTX in them, so clients get other caches.
  for (const auto [name, client] : {std::pair("CUPY_CACHE_DIR", "cupy"),
                                    {"NUMBA_CACHE_DIR", "numba"},
                                    {"PYCUDA_CACHE_DIR", "pycuda"}}) {
    const std::string folder = cache_directory(client);
    if (!folder.empty()) set_default(name, folder);
  }
  set_default("TRITON_LIBCUDA_PATH", install_root() + "/lib/softwarp");
  environment.push_back(with_first("PYTHONPATH", install_root() + "/share/softwarp/python"));
  // Without a PATH, programs search the system's default one, which ours would hide.
  if (!variable("PATH").empty())
    environment.push_back(with_first("PATH", install_root() + "/libexec/softwarp/bin"));
}

}  // namespace

// NVIDIA's packages put nvcc on no path, and their libraries lack the names that a linker seeks.
void expose_packaged_toolkit() {
  const std::string toolkit = packaged_toolkit();
  if (toolkit.empty() || toolkit_folders().front() != toolkit) return;
  const auto append = [](const char* name, const std::string& item) {
    setenv(name, with_last(name, item).c_str() + std::strlen(name) + 1, 1);
  };
  if (!variable("PATH").empty()) append("PATH", toolkit + "/bin");
  append("LIBRARY_PATH", toolkit + "/lib");
  append("LIBRARY_PATH", install_root() + "/lib/softwarp");
}

std::vector<std::string> program_environment(const Arguments& arguments,
                                             const std::string& preload) {
  std::vector<std::string> environment;
  add_options(environment, arguments);
  add_libraries(environment, preload);
  add_client_support(environment);
  return environment;
}

}  // namespace softwarp::cli
