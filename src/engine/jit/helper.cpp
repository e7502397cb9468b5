#include "engine/jit/helper.h"

#include <vector>

#include "support/environment.h"
#include "support/host/cpu.h"
#include "support/host/unseen_process.h"
#include "support/paths.h"

namespace softwarp::engine::jit {

std::string helper_path() { return install_root() + "/libexec/softwarp/softwarp-jit"; }

CacheEntry cache_entry(std::string_view request) {
  return {CacheKind::kernels, {request, host::cpu_signature(), variable(kCpuVariable)}};
}

std::string ask_helper(std::string_view request, const CacheEntry& entry) {
  std::vector<std::string> environment;
  for (const char* name : {kCpuVariable, kDumpVariable, kCacheSizeVariable})
    if (const std::string value = variable(name); !value.empty())
      environment.push_back(name + ("=" + value));
  return host::run_unseen({helper_path(), entry.path(), host::cpu_signature(), host::cpu_level()},
                          environment, request);
}

}  // namespace softwarp::engine::jit
