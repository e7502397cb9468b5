#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/options/options.h"

namespace softwarp::compiler {

enum class Takes {
  nothing,
  value,
  list,   // values between commas
  words,  // the same, each split again as by a shell: the flags of another tool
};

struct Option {
  std::string_view name;        // after "--"
  std::string_view short_name;  // after "-"
  Takes takes;
  void (*apply)(Options&, const std::string& value);  // null: accepted, with nothing to do
  std::string_view help = {};
  std::string_view choices = {};  // "a|b"
};

// An option of nvcc's that is not implemented.
struct Refusal {
  std::string_view name, short_name;
  std::string_view advice;
};

std::span<const Refusal> refused_options();
std::span<const Option> option_table();

}  // namespace softwarp::compiler
