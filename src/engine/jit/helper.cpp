#include "engine/jit/helper.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "support/environment.h"
#include "support/host/cpu.h"
#include "support/host/process/unseen_process.h"
#include "support/paths.h"
#include "support/per_process.h"

namespace softwarp::engine::jit {
namespace {

class IdleHelpers {
 public:
  using Environment = std::vector<std::string>;

  std::unique_ptr<host::UnseenServer> take(const Environment& environment) {
    const std::lock_guard lock(mutex_);
    auto found = helpers_.extract(environment);
    return found ? std::move(found.mapped()) : nullptr;
  }

  void add(Environment environment, std::unique_ptr<host::UnseenServer> helper) {
    [[maybe_unused]] static const int kRegistered =
        std::atexit([] { per_process<IdleHelpers>().end_all(); });
    const std::lock_guard lock(mutex_);
    helpers_.emplace(std::move(environment), std::move(helper));
  }

 private:
  void end_all() {
    const std::lock_guard lock(mutex_);
    helpers_.clear();
  }

  std::mutex mutex_;
  std::multimap<Environment, std::unique_ptr<host::UnseenServer>> helpers_;
};

}  // namespace

std::string helper_path() { return install_root() + "/libexec/softwarp/softwarp-jit"; }

CacheEntry cache_entry(std::string_view request, bool is_quick) {
  return {CacheKind::kernels,
          {request, host::cpu_signature(), variable(kCpuVariable), is_quick ? "quick" : ""}};
}

std::string ask_helper(const Job& job) {
  std::vector<std::string> environment;
  for (const char* name : {kCpuVariable, kDumpVariable, kCacheSizeVariable})
    if (const std::string value = variable(name); !value.empty())
      environment.push_back(name + ("=" + value));
  const std::string message = encode(job);
  IdleHelpers& idle = per_process<IdleHelpers>();
  // One that has been idle may have ended meanwhile.
  for (std::unique_ptr<host::UnseenServer> helper = idle.take(environment);; helper.reset()) {
    const bool is_new = !helper;
    if (is_new)
      helper = std::make_unique<host::UnseenServer>(
          std::vector<std::string>{helper_path(), host::cpu_signature(), host::cpu_level()},
          environment);
    if (std::optional<std::string> answer = helper->ask(message)) {
      idle.add(std::move(environment), std::move(helper));
      return std::move(*answer);
    }
    if (is_new) return helper->last_words();
  }
}

}  // namespace softwarp::engine::jit
