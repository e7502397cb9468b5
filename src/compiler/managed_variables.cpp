#include "compiler/managed_variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/error.h"
#include "compiler/ir_text.h"

namespace softwarp::compiler {
namespace {

constexpr std::string_view kHandle = "@softwarp.module_handle";
constexpr std::string_view kStartUp = "@softwarp.store_managed_addresses";

using Symbols = std::set<std::string, std::less<>>;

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

// The two functions take the same arguments, of which the first is the module.
void register_as_managed(std::string& line) {
  const size_t open = line.find('(');
  const std::string handle = line.substr(open + 1, line.find(',') - open - 1);
  replace_first(line, "@__cudaRegisterVar(", "@__cudaRegisterManagedVar(");
  line += fmt::format("\n  store {}, ptr {}", handle, kHandle);
}

bool only_keeps_alive(std::string_view line) {
  return line.starts_with("@llvm.") || line.starts_with("@__clang_");
}

// Takes the managed addresses out of a constant, "TYPE VALUE". `stores` gets the instructions that
// put them back; `place` is the constant's own address, as the operands of a getelementptr.
std::string without_addresses(const std::string& constant, const std::string& place,
                              const ManagedUses& uses, std::string& stores) {
  if (!uses.occur_in(constant)) return constant;
  const std::string type = split_outside_brackets(constant, ' ').front();
  const std::string value = constant.substr(type.size() + 1);
  const size_t bracket = value.starts_with("<{") ? 2 : value[0] == '[' || value[0] == '{' ? 1 : 0;
  if (bracket == 0) {
    stores += fmt::format("  store {}, ptr getelementptr ({}), align 1\n", constant, place);
    return type + " zeroinitializer";
  }
  Words elements = split_outside_brackets(value.substr(bracket, value.size() - 2 * bracket), ',');
  for (size_t index = 0; index < elements.size(); ++index) {
    elements[index] =
        without_addresses(elements[index], fmt::format("{}, i32 {}", place, index), uses, stores);
  }
  return fmt::format("{} {}{}{}", type, value.substr(0, bracket), join(elements, ", "),
                     value.substr(value.size() - bracket));
}

// Makes a global's definition that of a writable `name`, and returns the stores that complete it.
std::string defer_addresses(std::string& line, const std::string& name, const ManagedUses& uses) {
  Words parts = split_outside_brackets(line, ',');
  Words words = split_outside_brackets(parts.front(), ' ');
  const auto kind = std::ranges::find_if(
      words, [](const std::string& word) { return word == "global" || word == "constant"; });
  if (kind == words.end() || contains(join({words.begin() + 1, kind}, " "), "thread_local")) {
    throw Error(fmt::format(
        "{} cannot be initialised with the address of a __managed__ variable; assign it in a "
        "statement",
        demangled(words.front().substr(1))));
  }
  const std::string constant = join({kind + 1, words.end()}, " ");
  const std::string place = fmt::format("{}, ptr {}, i32 0", kind[1], name);
  words.front() = name;
  std::string stores;
  parts.front() = fmt::format("{} global {}", join({words.begin(), kind}, " "),
                              without_addresses(constant, place, uses, stores));
  line = join(parts, ", ");
  return stores;
}

// Before the file's other initialisers, which may read what it stores.
void run_at_start_up(Words& lines, const std::string& instructions) {
  constexpr std::string_view kList = "@llvm.global_ctors = appending global [";
  constexpr std::string_view kType = "{ i32, ptr, ptr }";
  Words entries{fmt::format("{} {{ i32 65535, ptr {}, ptr null }}", kType, kStartUp)};
  for (std::string& line : lines) {
    if (!line.starts_with(kList)) continue;
    const size_t first = line.find("] [") + 3;
    append(entries, split_outside_brackets(line.substr(first, line.rfind(']') - first), ','));
    line.clear();
  }
  lines.push_back(
      fmt::format("{}{} x {}] [{}]", kList, entries.size(), kType, join(entries, ", ")));
  append(lines, split(fmt::format("define internal void {}() {{\n{}  ret void\n}}", kStartUp,
                                  instructions),
                      '\n'));
}

// A managed address is no constant, so initialisers that hold one are completed at run time. The
// template that clang makes of a local's initialiser is completed when it is used, and so becomes
// one more symbol with an accessor.
void complete_initialisers(Words& lines, Symbols& managed) {
  const ManagedUses uses(managed);
  const auto holds_address = [&](const std::string& line) {
    return line.starts_with('@') && !only_keeps_alive(line) && uses.occur_in(line);
  };
  std::string accessors, at_start_up;
  for (size_t known = 0; known != managed.size();) {
    known = managed.size();
    for (std::string& line : lines) {
      if (!holds_address(line)) continue;
      const std::string symbol(first_symbol(line));
      if (!line.starts_with(symbol + " = private ")) {
        at_start_up += defer_addresses(line, symbol, uses);
        continue;
      }
      const std::string storage = with_suffix(symbol, ".storage");
      accessors += fmt::format("define internal ptr {}() nounwind {{\n{}  ret ptr {}\n}}\n",
                               with_suffix(symbol, ".address"),
                               defer_addresses(line, storage, uses), storage);
      managed.insert(symbol);
    }
  }
  append(lines, split(accessors, '\n'));
  if (!at_start_up.empty()) run_at_start_up(lines, at_start_up);
}

}  // namespace

void redirect_managed_variables(Words& lines) {
  Symbols managed;
  std::string additions;
  for (std::string& line : lines) {
    if (!line.starts_with('@') || !contains(line, kManagedMark)) continue;
    additions += pointer_and_accessor(*managed.emplace(first_symbol(line)).first, line) + "\n";
    line.clear();
  }
  if (managed.empty()) return;
  complete_initialisers(lines, managed);

  ManagedUses uses(managed);
  size_t function_start = 0;
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string& line = lines[index];
    if (line.starts_with("define ")) function_start = index;
    if (line.starts_with("declare void @__cudaRegisterManagedVar(")) line.clear();
    if (only_keeps_alive(line) || !uses.occur_in(line)) continue;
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

}  // namespace softwarp::compiler
