#include <fmt/core.h>

#include <cctype>
#include <set>

#include "compiler/adapt_ir.h"
#include "compiler/error.h"
#include "compiler/ir_text.h"
#include "compiler/text.h"

namespace softwarp::compiler {
namespace {

constexpr std::string_view kStubPrefix = "__device_stub__";
constexpr std::string_view kHandle = "@softwarp.module_handle";

using Symbols = std::set<std::string, std::less<>>;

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

// The runtime stores the variable's address in its host symbol when the module is loaded.
std::string pointer_and_accessor(const std::string& symbol, const std::string& definition) {
  const std::string accessor = with_suffix(symbol, ".address");
  if (contains(definition, " = external ")) {
    return fmt::format("{} = external global ptr\ndeclare ptr {}()", symbol, accessor);
  }
  const std::string_view linkage = contains(definition, " = internal ") ? "internal" : "weak";
  return fmt::format(R"({0} = {2} global ptr null, align 8
define {2} ptr {1}() nounwind {{
entry:
  %known = load ptr, ptr {0}
  %missing = icmp eq ptr %known, null
  br i1 %missing, label %initialize, label %done
initialize:
  %handle = load ptr, ptr {3}
  %loaded = call i8 @__cudaInitModule(ptr %handle)
  br label %done
done:
  %address = load ptr, ptr {0}
  ret ptr %address
}})",
                     symbol, accessor, linkage, kHandle);
}

// Replaces the uses of managed variables in one module.
class ManagedUses {
 public:
  explicit ManagedUses(const Symbols& managed) : managed_(managed) {}

  [[nodiscard]] bool occur_in(std::string_view text) const {
    bool found = false;
    map_symbols(text, [&](std::string_view symbol) {
      found = found || managed_.contains(symbol);
      return std::string();
    });
    return found;
  }

  // The text without managed symbols. `before` gets the instructions that compute its new operands.
  std::string rewrite(std::string text, std::string& before) {
    // An expression over an address that is no longer constant becomes an instruction.
    for (size_t at = 0; at < text.size(); ++at) {
      if (!starts_expression(text, at)) continue;
      const size_t open = text.find(" (", at) + 1, close = closing_parenthesis(text, open);
      const std::string operands = text.substr(open + 1, close - open - 1);
      if (!occur_in(operands)) continue;
      const std::string value =
          define(text.substr(at, open - at) + rewrite(operands, before), before);
      text.replace(at, close + 1 - at, value);
    }
    return map_symbols(text, [&](std::string_view symbol) {
      if (!managed_.contains(symbol)) return std::string(symbol);
      return define(fmt::format("call ptr {}()", with_suffix(symbol, ".address")), before);
    });
  }

 private:
  static bool starts_expression(std::string_view text, size_t at) {
    if (at == 0 || text[at - 1] != ' ') return false;
    for (const std::string_view operation :
         {"getelementptr ", "ptrtoint ", "inttoptr ", "trunc ", "add ", "sub ", "xor "}) {
      if (!text.substr(at).starts_with(operation)) continue;
      size_t next = at + operation.size();
      for (const std::string_view flag : {"inbounds ", "nusw ", "nuw ", "nsw "}) {
        if (text.substr(next).starts_with(flag)) next += flag.size();
      }
      return text.substr(next).starts_with('(');
    }
    return false;
  }

  std::string define(std::string instruction, std::string& before) {
    // "sub i64 %a, i64 %b" has one type too many for an instruction.
    if (instruction.starts_with("add ") || instruction.starts_with("sub ") ||
        instruction.starts_with("xor ")) {
      const size_t comma = instruction.rfind(", i");
      instruction.erase(comma + 1, instruction.find(' ', comma + 2) - comma - 1);
    }
    const std::string value = fmt::format("%softwarp.managed.{}", count_++);
    before += fmt::format("  {} = {}\n", value, instruction);
    return value;
  }

  const Symbols& managed_;
  int count_ = 0;
};

// call void @__cudaRegisterVar(ptr %0, ptr @host, ptr @name, ptr @name, i32 0, i64 16, i32 0, i32
// 0)
void register_as_managed(std::string& line) {
  const size_t open = line.find('(');
  const std::string handle = line.substr(open + 1, line.find(',') - open - 1);
  replace_first(line, "@__cudaRegisterVar(", "@__cudaRegisterManagedVar(");
  line += fmt::format("\n  store {}, ptr {}", handle, kHandle);
}

void redirect_managed_variables(Words& lines) {
  Symbols managed;
  std::string additions;
  for (std::string& line : lines) {
    if (!line.starts_with('@') || !contains(line, kManagedMark)) continue;
    additions += pointer_and_accessor(*managed.emplace(first_symbol(line)).first, line) + "\n";
    line.clear();
  }
  if (managed.empty()) return;

  ManagedUses uses(managed);
  size_t function_start = 0;
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string& line = lines[index];
    if (line.starts_with("define ")) function_start = index;
    if (line.starts_with("declare void @__cudaRegisterManagedVar(")) line.clear();
    const bool only_keeps_alive = line.starts_with("@llvm.") || line.starts_with("@__clang_");
    if (only_keeps_alive || !uses.occur_in(line)) continue;
    if (line.starts_with('@')) {
      throw Error(
          "the address of a __managed__ variable is not a constant, so it cannot be in a "
          "static or braced initialiser; assign it in a statement");
    }
    if (contains(line, "@__cudaRegisterVar(")) {
      register_as_managed(line);
      continue;
    }
    std::string before;
    line = uses.rewrite(line, before);
    // Nothing may come before a phi in its block.
    if (contains(line, " = phi ")) {
      lines[function_start] += "\n" + before;
    } else {
      line.insert(0, before);
    }
  }
  lines.push_back(fmt::format(R"({}{} = internal global ptr null
declare i8 @__cudaInitModule(ptr)
declare void @__cudaRegisterManagedVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32))",
                              additions, kHandle));
}

}  // namespace

std::string adapt_host_ir(std::string_view ir) {
  Words lines = split_lines(ir);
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
