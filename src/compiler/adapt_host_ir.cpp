#include <cctype>

#include "compiler/adapt_ir.h"
#include "compiler/ir_text.h"
#include "compiler/managed_variables.h"

namespace softwarp::compiler {
namespace {

constexpr std::string_view kStubPrefix = "__device_stub__";

// "@_ZN1n16__device_stub__kEv" gives "@_ZN1n1kEv". Other names stay as they are.
std::string without_stub_prefix(std::string_view symbol) {
  std::string name(symbol);
  size_t at = symbol.find_first_not_of("@$\"");
  if (symbol.substr(at).starts_with(kStubPrefix)) return name.erase(at, kStubPrefix.size());
  if (!symbol.substr(at).starts_with("_Z")) return name;
  while (at < symbol.size() && contains("_ZNL0123456789", symbol.substr(at, 1))) {
    if (std::isdigit(static_cast<unsigned char>(symbol[at])) == 0) {
      ++at;
      continue;
    }
    size_t digits = 0;
    const size_t length = std::stoul(name.substr(at, 9), &digits);
    if (symbol.substr(at + digits).starts_with(kStubPrefix)) {
      return name.replace(at, digits + kStubPrefix.size(),
                          std::to_string(length - kStubPrefix.size()));
    }
    at += digits + length;
  }
  return name;
}

void rename_stubs(std::string& line) {
  if (!contains(line, kStubPrefix)) return;
  if (line.starts_with('$')) {
    const size_t end = line.find(" = ");
    line.replace(0, end, without_stub_prefix(line.substr(0, end)));
  } else if (const size_t at = line.find("comdat($"); at != std::string::npos) {
    const size_t begin = line.find('$', at), size = line.find(')', at) - begin;
    line.replace(begin, size, without_stub_prefix(line.substr(begin, size)));
  }
  line = map_symbols(line, without_stub_prefix);
}

}  // namespace

std::string adapt_host_ir(std::string_view ir) {
  Words lines = split(ir, '\n');
  for (std::string& line : lines) {
    rename_stubs(line);
    // Constructors of global objects may launch kernels, so those are registered first.
    if (line.starts_with("@llvm.global_ctors")) {
      replace_first(line, "i32 65535, ptr @__cuda_module_ctor",
                    "i32 65534, ptr @__cuda_module_ctor");
    }
  }
  redirect_managed_variables(lines);
  return join(lines, "\n") + "\n";
}

}  // namespace softwarp::compiler
