// What the driver tells softwarp-clang, beyond clang's own arguments.
#pragma once

#include <string>

namespace softwarp::compiler {

// With -cached-prelude, the exit status when that is out of date. Nothing has been printed.
inline constexpr int kStalePrelude = 75;

enum class Severity { ignore, warning, error };

struct Settings {
  // Device code
  std::string processor, features;  // such as "sm_100f" and "+ptx90"
  bool optimizes = true, contracts = true, keeps_functions = false;
  std::string bitcode_file;  // gets the optimised IR, if it is not empty

  // Host code
  bool has_static_template_stubs = false, protects_entities = false;

  Severity missing_launch_bounds = Severity::ignore, default_stream_launch = Severity::ignore;
};

}  // namespace softwarp::compiler
