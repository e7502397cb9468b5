// Small modules for the tests.
#pragma once

#include <string>

#include "ptx/program.h"

namespace softwarp::ptx {

inline std::string module_text(const std::string& declarations, const std::string& target = "sm_90",
                               const std::string& version = "8.0") {
  return ".version " + version + "\n.target " + target + "\n.address_size 64\n" + declarations;
}

// The body starts on line 6.
inline std::string kernel_text(const std::string& body, const std::string& name = "k") {
  return ".visible .entry " + name +
         "() {\n.reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .f32 x; .reg .pred p;\n" + body +
         "\nret;\n}\n";
}

// The text for each number below `count`, with the number in place of # and the next for ^.
inline std::string repeat(const std::string& text, size_t count) {
  std::string all;
  for (size_t number = 0; number < count; ++number) {
    for (const char c : text) {
      if (c == '#' || c == '^') {
        all += std::to_string(c == '#' ? number : number + 1);
      } else {
        all += c;
      }
    }
  }
  return all;
}

inline Program load(const std::string& text) { return Program({{.text = text}}); }

// The log, or nothing if the sources load.
inline std::string log_of(const std::vector<Source>& sources, ErrorKind* kind = nullptr) {
  try {
    const Program program(sources);
  } catch (const Error& error) {
    if (kind != nullptr) *kind = error.kind();
    return error.what();
  }
  return "";
}

}  // namespace softwarp::ptx
