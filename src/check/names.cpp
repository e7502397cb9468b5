#include "check/names.h"

#include <cxxabi.h>

#include "check/zeroed_array.h"

namespace softwarp::check {
namespace {

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, CallFree> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : symbol;
}

}  // namespace

std::string readable_function_name(const std::string& symbol) {
  std::string name = demangle(symbol);
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

std::string readable_variable_name(const std::string& symbol) {
  const std::string name = demangle(symbol);
  const size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

}  // namespace softwarp::check
