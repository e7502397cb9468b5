#include "debug/dap/variables.h"

#include <fmt/core.h>

#include <algorithm>

namespace softwarp::debug {
namespace {

using Item = VariableTree::Item;

// In one answer. Editors ask for longer arrays in pages.
constexpr uint64_t kMostElements = 4096;

std::vector<Item> parts_of(const Item& item, uint64_t start, uint64_t count) {
  const Type& type = item.value.type->real();
  const bool is_simple = item.expression.find_first_of(" +-*/@()<>&|?") == std::string::npos;
  const std::string whole = is_simple ? item.expression : "(" + item.expression + ")";
  std::vector<Item> parts;
  if (type.kind == Type::Pointer) {
    const Value target{type.target, Value::Stored, term_of(item.value)};
    const Item pointee{"*" + item.name, "*" + whole, target, item.level};
    return target.type->is(Type::Structure) ? parts_of(pointee, start, count)
                                            : std::vector{pointee};
  }
  for (const Member& member : type.members)
    parts.push_back(
        {member.is_base || member.name.empty() ? "<" + member.type->spelling() + ">" : member.name,
         member.is_base || member.name.empty() ? whole : whole + "." + member.name,
         without_reference(member_of(item.value, member)), item.level});
  const uint64_t most = count == 0 ? kMostElements : std::min(count, kMostElements);
  for (uint64_t index = start; index < type.count && index - start < most; ++index)
    parts.push_back({fmt::format("[{}]", index), fmt::format("{}[{}]", whole, index),
                     element_of(item.value, index), item.level});
  return parts;
}

}  // namespace

size_t VariableTree::add_scope(Group group, size_t level) {
  nodes_.push_back({group, {.level = level}});
  return nodes_.size();
}

size_t VariableTree::add(const Item& item) {
  const Type& type = item.value.type->real();
  const bool points_at_data = type.kind == Type::Pointer && !type.target->is(Type::Void) &&
                              !type.target->is(Type::Function);
  if (item.value.kind == Value::Missing ||
      (!points_at_data && type.members.empty() && type.count == 0))
    return 0;
  nodes_.push_back({Group::Parts, item});
  return nodes_.size();
}

const VariableTree::Node& VariableTree::node_at(size_t reference) const {
  if (reference - 1 >= nodes_.size()) throw Error("This variable is from an earlier stop.");
  return nodes_[reference - 1];
}

std::vector<Item> VariableTree::children(size_t reference, uint64_t start, uint64_t count) const {
  const auto& [group, item] = node_at(reference);
  if (group == Group::Parts) return parts_of(item, start, count);
  const Context context = session_.context(item.level);
  std::vector<NamedValue> all = group == Group::Locals     ? context.parameters()
                                : group == Group::BuiltIns ? context.built_ins()
                                                           : context.registers();
  if (group == Group::Locals) std::ranges::copy(context.locals(), std::back_inserter(all));
  std::vector<Item> items;
  for (const auto& [name, value] : all)
    if (std::ranges::count(items, name, &Item::name) == 0 &&
        (group != Group::Registers || value.kind != Value::Missing))
      items.push_back({name, name, without_reference(value), item.level});
  return items;
}

Item VariableTree::child(size_t reference, const std::string& name) const {
  const uint64_t start = name.starts_with('[') ? std::strtoull(&name[1], nullptr, 10) : 0;
  for (const Item& item : children(reference, start, 1))
    if (item.name == name) return item;
  throw Error(fmt::format("There is no variable {} here.", name));
}

}  // namespace softwarp::debug
