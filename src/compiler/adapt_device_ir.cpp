#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "compiler/adapt_ir.h"
#include "compiler/device_launches.h"
#include "compiler/ir_text.h"
#include "compiler/text.h"

namespace softwarp::compiler {
namespace {

// Above the number of any node that clang writes.
constexpr int kFirstFreeMetadata = 1'000'000'000;

// The line that defines or declares each global variable.
using Globals = std::map<std::string, size_t, std::less<>>;

Globals find_globals(const Words& lines) {
  Globals globals;
  for (size_t index = 0; index < lines.size(); ++index) {
    if (lines[index].starts_with('@')) globals.emplace(first_symbol(lines[index]), index);
  }
  return globals;
}

// "{ i32, i32 } { i32 2, i32 1 }" gives "2,1".
std::string integers_of(const std::string& definition) {
  const size_t open = definition.rfind('{');
  Words numbers;
  for (const std::string& field :
       split_list(definition.substr(open + 1, definition.rfind('}') - open - 1))) {
    numbers.push_back(split_words(field).back());
  }
  return join(numbers, ",");
}

// The attributes that the prelude's annotations ask for, by function.
std::map<std::string, std::string, std::less<>> take_annotations(Words& lines,
                                                                 const Globals& globals) {
  std::map<std::string, std::string, std::less<>> attributes;
  const auto table = globals.find("@llvm.global.annotations");
  if (table == globals.end()) return attributes;
  const std::string entries = std::move(lines[table->second]);
  lines[table->second].clear();
  // An entry names the function, the annotation's text, the file, and any arguments.
  for (size_t at = entries.find("} { "); at != std::string::npos;
       at = entries.find("} { ", at + 1)) {
    Words symbols;
    map_symbols(entries.substr(at, entries.find('}', at + 1) - at),
                [&](std::string_view symbol) { return symbols.emplace_back(symbol); });
    if (symbols.size() < 4) continue;
    for (const std::string_view name : {"nvvm.maxnreg", "nvvm.cluster_dim"}) {
      if (!contains(lines[globals.at(symbols[1])], name)) continue;
      attributes[symbols[0]] +=
          fmt::format(R"( "{}"="{}")", name, integers_of(lines[globals.at(symbols[3])]));
    }
  }
  return attributes;
}

void mark_managed_variables(Words& lines, const Globals& globals) {
  int node = kFirstFreeMetadata;
  for (const auto& [symbol, index] : globals) {
    if (!replace_first(lines[index], kManagedMark, "")) continue;
    lines.push_back(fmt::format("!nvvm.annotations = !{{!{}}}", node));
    lines.push_back(
        fmt::format(R"(!{} = !{{ptr addrspace(1) {}, !"managed", i32 1}})", node++, symbol));
  }
}

// With -rdc, clang renames a static variable when host code names it, and misses the kernels that
// came earlier in the file.
void merge_renamed_statics(Words& lines, const Globals& globals) {
  std::map<std::string, std::string, std::less<>> renamed;
  for (const auto& [symbol, index] : globals) {
    const size_t suffix = symbol.rfind("__static__");
    const auto stale = globals.find(symbol.substr(0, suffix));
    if (suffix == std::string::npos || stale == globals.end()) continue;
    renamed[stale->first] = symbol;
    lines[stale->second].clear();
  }
  if (renamed.empty()) return;
  for (std::string& line : lines) {
    line = map_symbols(line, [&](std::string_view symbol) {
      const auto found = renamed.find(symbol);
      return found == renamed.end() ? std::string(symbol) : found->second;
    });
  }
}

// Clang lists what only host code names, which makes nvlink take such kernels for functions.
void drop_host_references(Words& lines, const Globals& globals) {
  const auto list = globals.find("@__clang_gpu_used_external");
  if (list != globals.end()) lines[list->second] = list->first + " = internal global i8 0";
}

// Programs cast dynamic shared memory to any type, since nvcc aligns it to 16 bytes.
void align_dynamic_shared(Words& lines, const Globals& globals) {
  constexpr std::string_view kAlign = ", align ";
  for (const auto& [symbol, index] : globals) {
    std::string& line = lines[index];
    const size_t at = line.rfind(kAlign);
    if (!contains(line, " addrspace(3) global [0 x ") || at == std::string::npos) continue;
    size_t digits = 0;
    if (std::stoi(line.substr(at + kAlign.size()), &digits) < 16)
      line.replace(at + kAlign.size(), digits, "16");
  }
}

// The tables of abstract classes name these, and the device has no C++ library to define them.
void define_missing_virtuals(Words& lines) {
  for (std::string& line : lines) {
    if (!line.starts_with("declare ")) continue;
    const std::string symbol(first_symbol(line));
    if (symbol != "@__cxa_pure_virtual" && symbol != "@__cxa_deleted_virtual") continue;
    line = "define internal void " + symbol +
           R"(() { call void asm sideeffect "trap;", ""() ret void })";
  }
}

// Clang makes atomicAdd and its kin sequentially consistent across the system. In CUDA they order
// nothing, and their scope is the device.
void relax_atomic(std::string& line) {
  constexpr std::string_view kRelaxed = R"( syncscope("device") monotonic)";
  if (contains(line, " cmpxchg ")) {
    replace_first(line, " seq_cst seq_cst", fmt::format("{} monotonic", kRelaxed));
  } else if (contains(line, " atomicrmw ")) {
    replace_first(line, " seq_cst", kRelaxed);
  }
}

bool is_classic_atomic(std::string_view symbol) {
  return symbol.starts_with("@_ZL") && contains(symbol, "__") && contains(symbol, "Atomic");
}

}  // namespace

std::string adapt_device_ir(std::string_view ir, bool relocatable) {
  Words lines = split(ir, '\n');
  const Globals globals = find_globals(lines);
  const auto attributes = take_annotations(lines, globals);
  drop_host_references(lines, globals);
  align_dynamic_shared(lines, globals);
  define_missing_virtuals(lines);
  adapt_device_launches(lines);
  merge_renamed_statics(lines, globals);
  mark_managed_variables(lines, globals);

  bool in_classic_atomic = false;
  for (std::string& line : lines) {
    if (in_classic_atomic) relax_atomic(line);
    if (!line.starts_with("define ")) continue;
    const std::string symbol(first_symbol(line));
    in_classic_atomic = is_classic_atomic(symbol);
    if (const auto found = attributes.find(symbol); found != attributes.end()) {
      line.insert(line.rfind(" #"), found->second);
    }
    if (!relocatable && !contains(line, " ptx_kernel ")) {
      replace_first(line, "define dso_local ", "define internal ");
      replace_first(line, "define linkonce_odr dso_local ", "define internal ");
    }
  }
  return join(lines, "\n") + "\n";
}

}  // namespace softwarp::compiler
