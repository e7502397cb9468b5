#include "engine/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include <string_view>

#include "support/environment.h"
#include "support/host/limits.h"
#include "support/message.h"

namespace softwarp::engine {
namespace {

constexpr uint32_t kMaxThreads = 1024;

template <class T>
std::optional<T> number(const char* name) {
  const auto text = variable(name);
  if (text.empty()) return {};
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= 0) return value;
  say(fmt::format("{}={} is ignored: it must be a number that is not negative", name, text));
  return {};
}

Settings read_settings() {
  Settings result;
  const auto engine = variable("SOFTWARP_ENGINE");
  if (engine == "quick") result.tier = Tier::Quick;
  if (engine == "jit" || engine == "quick")
    result.engine = EngineChoice::Jit;
  else if (engine == "interp")
    result.engine = EngineChoice::Interpreter;
  else if (!engine.empty() && engine != "auto")
    say(fmt::format("SOFTWARP_ENGINE={} is ignored: choose auto, jit, quick or interp", engine));

  result.threads = std::min(number<uint32_t>("SOFTWARP_THREADS").value_or(0), kMaxThreads);
  if (result.threads == 0) result.threads = host::usable_cpus();
  result.timeout_seconds = number<double>("SOFTWARP_TIMEOUT").value_or(0);
  result.schedule_seed = number<uint64_t>("SOFTWARP_SCHEDULE_SEED");
  return result;
}

}  // namespace

Settings& settings() {
  static Settings instance = read_settings();
  return instance;
}

}  // namespace softwarp::engine
