// What a command asks of the profiled program's processes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::profile {

// Which launches are counted from a sample of their blocks. Auto takes the large ones.
enum class SampleMode : uint8_t { Auto, Always, Never };

const std::vector<std::string>& sample_mode_names();
// Throws std::runtime_error for another name.
SampleMode sample_mode_named(std::string_view name);

// Chooses launches as ncu's options do. It counts those that it is asked about.
struct LaunchFilter {
  enum class Base : uint8_t { Function, Demangled, Mangled };

  bool admits(const std::string& symbol);
  // Throws std::runtime_error if `name` holds a bad regular expression.
  void check() const;

  std::string name;  // a kernel's, or "regex:" and an expression; empty for all
  Base base = Base::Function;
  uint64_t skip_before_match = 0;
  uint64_t skip = 0;
  uint64_t count = UINT64_MAX;
  std::map<std::string, bool> matches;  // by symbol, once it is known
};

// "reduce", "void reduce<float>(float*)" or the symbol itself.
std::string name_in(LaunchFilter::Base base, const std::string& symbol);
// Whether `text` has a part that matches. Nothing if `expression` is none.
std::optional<bool> search(const std::string& expression, const std::string& text);

struct Settings {
  static Settings from_environment();
  // "NAME=value" for each variable that the program needs.
  [[nodiscard]] std::vector<std::string> environment() const;

  SampleMode sample = SampleMode::Auto;
  bool counts_all = false;  // see SamplingPolicy
  bool times_queueing = false;
  LaunchFilter filter;
};

}  // namespace softwarp::profile
