#include "support/message.h"

#include <cstdio>
#include <mutex>
#include <set>
#include <string>

namespace softwarp {

void say(std::string_view text) {
  const std::string line = "softwarp: " + std::string(text) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void say_once(std::string_view text) {
  static std::mutex mutex;
  static auto* const said = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (said->emplace(text).second) say(text);
}

}  // namespace softwarp
