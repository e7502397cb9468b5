#include "ptx/parse/names.h"

#include <fmt/core.h>

#include <charconv>

#include "ptx/limits.h"

namespace softwarp::ptx {

Meaning add_registers(Function& function, std::string_view name, DataType type,
                      uint32_t vector_size) {
  const auto index = static_cast<uint32_t>(function.registers.size());
  // A 128-bit register is two of the IR's.
  const uint32_t count = type == DataType::B128 ? 2 : vector_size;
  function.registers.insert(function.registers.end(), count, type);
  function.register_names.push_back(name);
  function.register_names.resize(function.registers.size());
  return {{.kind = OperandKind::Register, .type = type, .index = index}, vector_size};
}

void Names::open_scope() {
  if (depth() == kMaxNesting) lexer_.fail(fmt::format("Nested more than {} deep", kMaxNesting));
  scopes_.push_back({.first_label = label_uses_.size()});
}

void Names::close_scope(const Function& function) {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const std::string_view name : scope.names) {
    const auto entry = bindings_.find(name);
    entry->second.pop_back();
    if (entry->second.empty()) bindings_.erase(entry);
  }
  for (const std::string_view prefix : scope.prefixes) ranges_[prefix].pop_back();
  for (const auto& [name, index] : scope.labels) {
    if (function.labels[index].kind == LabelKind::Undefined) continue;
    std::vector<uint32_t>& uses = open_uses_[name];
    for (; !uses.empty() && uses.back() >= scope.first_label; uses.pop_back())
      label_uses_[uses.back()].definition = index;
    if (uses.empty()) open_uses_.erase(name);
  }
}

void Names::declare(std::string_view name, const Meaning& meaning) {
  std::vector<Binding>& stack = bindings_[name];
  if (!stack.empty() && stack.back().depth == depth()) {
    lexer_.fail(fmt::format("Duplicate definition of '{}'", name));
  }
  stack.push_back({depth(), meaning});
  scopes_.back().names.push_back(name);
}

void Names::declare_range(std::string_view prefix, uint32_t count, DataType type,
                          uint32_t vector_size) {
  if (count > kMaxRegisterRange) {
    lexer_.fail(fmt::format("A declaration may have at most {} registers", kMaxRegisterRange));
  }
  std::vector<Range>& stack = ranges_[prefix];
  if (!stack.empty() && stack.back().depth == depth()) {
    lexer_.fail(fmt::format("Duplicate definition of '{}<>'", prefix));
  }
  stack.push_back({depth(), count, type, vector_size, {}});
  scopes_.back().prefixes.push_back(prefix);
}

Meaning Names::member(Range& range, uint32_t number, std::string_view name, Function& function) {
  if (number >= range.registers.size()) {
    range_slots_ += number + 1 - range.registers.size();
    if (range_slots_ > kMaxModuleRegisters) {
      lexer_.fail(fmt::format("A module may have at most {} registers", kMaxModuleRegisters));
    }
    range.registers.resize(number + 1, kNone);
  }
  uint32_t& index = range.registers[number];
  if (index == kNone)
    index = add_registers(function, name, range.type, range.vector_size).operand.index;
  return {{.kind = OperandKind::Register, .type = range.type, .index = index}, range.vector_size};
}

std::optional<Names::Binding> Names::find_in_ranges(std::string_view name, Function& function) {
  constexpr size_t kMostDigits = 8;
  size_t split = name.size();
  while (split > 1 && name.size() - split < kMostDigits && name[split - 1] >= '0' &&
         name[split - 1] <= '9') {
    --split;
  }
  // The prefix may end in digits of its own.
  for (; split < name.size(); ++split) {
    const auto entry = ranges_.find(name.substr(0, split));
    if (entry == ranges_.end()) continue;
    uint32_t number = 0;
    std::from_chars(name.data() + split, name.data() + name.size(), number);
    for (auto range = entry->second.rbegin(); range != entry->second.rend(); ++range) {
      if (number < range->count)
        return Binding{range->depth, member(*range, number, name, function)};
    }
  }
  return std::nullopt;
}

std::optional<Meaning> Names::find(std::string_view name, Function& function) {
  const std::optional<Binding> in_range = find_in_ranges(name, function);
  const auto entry = bindings_.find(name);
  if (entry != bindings_.end() && (!in_range || entry->second.back().depth >= in_range->depth)) {
    return entry->second.back().meaning;
  }
  if (in_range) return in_range->meaning;
  const std::optional<uint32_t> symbol = find_symbol(name);
  if (!symbol) return std::nullopt;
  return Meaning{{.kind = OperandKind::Global, .index = *symbol}};
}

std::optional<uint32_t> Names::find_symbol(std::string_view name) const {
  const auto entry = bindings_.find(name);
  if (entry == bindings_.end()) {
    const auto [module, count] = inherited_;
    if (module == nullptr) return std::nullopt;
    const auto symbol = module->outer_symbols.find(name);
    if (symbol == module->outer_symbols.end() || symbol->second >= count) return std::nullopt;
    return symbol->second;
  }
  const Operand& operand = entry->second.back().meaning.operand;
  return operand.is(OperandKind::Global) ? std::optional(operand.index) : std::nullopt;
}

bool Names::is_taken(std::string_view name) const {
  const auto entry = bindings_.find(name);
  if (entry != bindings_.end() && entry->second.back().depth == depth()) return true;
  const size_t split = name.find_last_not_of("0123456789") + 1;
  const auto ranges = ranges_.find(name.substr(0, split));
  uint32_t number = kNone;
  std::from_chars(name.data() + split, name.data() + name.size(), number);
  return ranges != ranges_.end() && !ranges->second.empty() &&
         ranges->second.back().depth == depth() && number < ranges->second.back().count;
}

uint32_t Names::label(std::string_view name, Function& function) {
  const auto [entry, is_new] = scopes_.back().labels.try_emplace(name, function.labels.size());
  if (is_new) {
    function.labels.emplace_back();
    open_uses_[name].push_back(entry->second);
    label_uses_.push_back({name, lexer_.peek().line});
  }
  return entry->second;
}

std::vector<uint32_t> Names::resolve_labels(const Module& module) {
  std::vector<uint32_t> definitions;
  for (const LabelUse& use : label_uses_) {
    if (use.definition == kNone)
      module.refuse(use.line, fmt::format("Unknown symbol '{}'", use.name));
    definitions.push_back(use.definition);
  }
  label_uses_.clear();
  return definitions;
}

}  // namespace softwarp::ptx
