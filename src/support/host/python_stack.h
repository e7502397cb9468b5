// The Python code that this thread is in, if the process is CPython 3.10 to 3.15.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace softwarp::host {

struct PythonFrame {
  std::string file;
  std::uint32_t line = 0;
  std::string function;

  auto operator<=>(const PythonFrame&) const = default;
};

// The innermost frame, and then those that are not a package's. Equal frames are one object, which
// lives for good.
std::vector<const PythonFrame*> python_stack();

// "FILE:LINE" of the innermost frame that is not a package's, or else of the innermost; or nothing.
std::string python_caller();

// Whether this is code of the interpreter itself.
bool is_in_python_interpreter(std::uintptr_t address);

}  // namespace softwarp::host
