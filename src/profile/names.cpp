#include "profile/names.h"

#include <fmt/core.h>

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

std::string_view name_of(Memory memory) {
  constexpr std::string_view kNames[] = {"global", "shared", "local"};
  return kNames[static_cast<size_t>(memory)];
}

std::string_view name_of(Operation operation) {
  constexpr std::string_view kNames[] = {"load", "store", "atomic", "reduction", "copy"};
  return kNames[static_cast<size_t>(operation)];
}

std::string_view name_of(EventKind kind) {
  constexpr std::string_view kNames[] = {"api",  "kernel", "copy",   "fill",
                                         "nvtx", "nvtx",   "library"};
  return kNames[static_cast<size_t>(kind)];
}

std::string format_time(double ns) { return scaled(ns, {"ns", "us", "ms", "s"}); }
std::string format_count(double count) {
  std::string text = scaled(count, {"", "k", "M", "G"});
  return text.erase(text.find(' '), 1);
}
std::string format_rate(double per_second) {
  return scaled(per_second / 1e3, {"k", "M", "G", "T"});
}
std::string format_bytes(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB"}); }

}  // namespace softwarp::profile
