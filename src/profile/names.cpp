#include "profile/names.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

namespace softwarp::profile {
namespace {

std::string scaled(double value, const std::array<const char*, 4>& units) {
  for (const char* unit : units) {
    if (value < 999.5) return fmt::format("{:.3g} {}", value, unit);
    value /= 1000;
  }
  return fmt::format("{:.0f} {}", value * 1000, units.back());
}

}  // namespace

std::string short_name(const std::string& mangled) {
  if (!mangled.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!demangled) return mangled;
  std::string_view name = demangled.get();
  if (name.starts_with("void ")) name.remove_prefix(5);
  int depth = 0;
  for (size_t i = name.size(); name.ends_with(')') && i-- > 0;) {
    depth += static_cast<int>(name[i] == ')') - static_cast<int>(name[i] == '(');
    if (depth == 0) return std::string(name.substr(0, i));
  }
  return std::string(name);
}

std::string_view name_of(Memory memory) {
  constexpr std::string_view kNames[] = {"global", "shared", "local"};
  return kNames[static_cast<size_t>(memory)];
}

std::string_view name_of(Operation operation) {
  constexpr std::string_view kNames[] = {"load", "store", "atomic", "reduction", "copy"};
  return kNames[static_cast<size_t>(operation)];
}

std::string format_time(double ns) { return scaled(ns, {"ns", "us", "ms", "s"}); }
std::string format_bytes(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB"}); }

std::string printable(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = '?';
  }
  return result;
}

}  // namespace softwarp::profile
