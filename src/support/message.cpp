#include "support/message.h"

#include <cstdio>
#include <mutex>
#include <set>
#include <string>

#include "support/last_said.h"
#include "support/per_thread.h"

namespace softwarp {

std::string& last_said() {
  struct Said {
    std::string text;
  };
  return per_thread<Said>().text;
}

void say(std::string_view text) {
  const std::string line = "softwarp: " + std::string(text) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
  last_said() = text;
}

void say_once(std::string_view text) {
  static std::mutex mutex;
  static auto* const said = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (said->emplace(text).second) say(text);
  last_said() = text;
}

}  // namespace softwarp
