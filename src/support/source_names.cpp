#include "support/source_names.h"

#include <algorithm>

#include "support/text.h"

namespace softwarp {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kScope = "::";

}  // namespace

std::string function_name(const std::string& symbol) {
  std::string name = demangled(symbol);
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  name.erase(std::min(name.find(" [clone "), name.size()));
  // Numba writes its options in such tags.
  for (std::size_t at = 0; (at = name.find("[abi:", at)) != std::string::npos;)
    name.erase(at, std::min(name.find(']', at), name.size() - 1) + 1 - at);
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

std::string variable_name(const std::string& symbol) {
  const std::string name = demangled(symbol);
  const std::size_t scope = name.rfind(kScope);
  return scope == std::string::npos ? name : name.substr(scope + kScope.size());
}

std::string shortened(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  std::size_t kept = most - std::min(most, kEllipsis.size());
  while (kept > 0 && continues_character(text[kept])) --kept;
  return std::string(text.substr(0, kept)).append(kEllipsis);
}

std::string shortened_function(std::string_view name, std::size_t most) {
  while (name.size() > most) {
    const std::string_view head = name.substr(0, name.find('<'));
    const std::size_t scope = head.find(kScope);
    if (scope == std::string_view::npos || head.size() + kEllipsis.size() < most) break;
    name.remove_prefix(scope + kScope.size());
  }
  return shortened(name, most);
}

bool is_system_source(std::string_view path) {
  constexpr std::string_view kRoots[] = {"/usr/include/", "/usr/lib/", "/usr/local/cuda"};
  constexpr std::string_view kMarks[] = {
      "/lib/clang/",      "/include/c++/",  "/include/crt/",          "/include/cccl/",
      "-linux/include/",  "/cuda/include/", "/bin/../include/",       "/cu13/include/",
      "/share/softwarp/", "/tmpxft_",       "/cuda_runtime/include/", "-packages/",
      "/lib/python3.",    "/lib64/python3."};
  // Of Python's clients, wherever they are installed.
  constexpr std::string_view kClients[] = {
      "/cupy/_",           "/cupy/cuda/",       "/cupy_backends/", "/numba/cuda/",
      "/triton/backends/", "/triton/language/", "/triton/runtime/"};
  const auto is_in_path = [&](auto mark) { return contains(path, mark); };
  return std::ranges::any_of(kRoots, [&](auto root) { return path.starts_with(root); }) ||
         std::ranges::any_of(kMarks, is_in_path) || std::ranges::any_of(kClients, is_in_path);
}

}  // namespace softwarp
