// A statement's modifiers, and what it asks of the target.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/lower/frame.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

namespace {

// To ptxas these modifiers are part of the name, so they come first.
constexpr std::pair<std::string_view, std::string_view> kNameParts[] = {
    {" mul mad madc mul24 mad24 dp2a ", " lo hi wide "},
    {" shf ", " l r "},
    {" div ", " full "},
    {" pmevent ", " mask "},
    {" cvta ", " to "},
    {" bar barrier ", " cta arrive red "},
    {" barrier.cluster ", " arrive wait "},
    {" setmaxnreg ", " inc dec "},
    {" createpolicy ", " range fractional cvt "},
    {" mbarrier.arrive mbarrier.arrive_drop ", " expect_tx "},
    {" mbarrier.test_wait mbarrier.try_wait ", " parity "},
    {" clusterlaunchcontrol.try_cancel ", " async "},
    {" wmma.load wmma.store ", " a b c d "},
    {" tex txq ", " base level grad "},
    {" suld sust sured ", " b p "},
    {" tcgen05.ld ", " red "},
    {" tcgen05.mma ", " ws "},
};

// ptxas passes over these on the instructions that have no use for them.
constexpr std::string_view kIgnoredElsewhere =
    " finite infinite number notanumber normal subnormal acc::f16 acc::f32 b4x16_p64 b6x16_p32 "
    "global_address rank box_dim global_dim global_stride element_stride elemtype "
    "b8x16 interleave_layout swizzle_mode swizzle_atomicity fill_mode ";

bool lists(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

}  // namespace

bool Statement::is_one_of(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, name_) != names.end();
}

void Statement::check_name() const {
  for (const auto& [names, parts] : kNameParts) {
    if (!lists(names, name_)) continue;
    for (size_t i = 1; i < modifiers_.size(); ++i) {
      if (lists(parts, modifiers_[i]) && (i > 1 || modifiers_[0] != "cta"))
        invalid(fmt::format(".{} must come right after the name", modifiers_[i]));
    }
  }
}

void Statement::check_modifiers_taken() const {
  for (const std::string_view modifier : modifiers_) {
    if (!lists(kIgnoredElsewhere, modifier) ||
        is_one_of({"testp", "ldmatrix", "tensormap.replace", "multimem.ld_reduce"}))
      invalid(fmt::format("does not take the modifier .{} here", modifier));
  }
}

// Signs apart. ptxas is more lenient with such operands than with counts and masks.
bool Statement::names_type(DataType type) const {
  const std::string words = std::string(opcode_) + '.';
  const auto names = [&](std::string_view name) {
    return words.find(fmt::format(".{}.", name)) != std::string::npos;
  };
  return !is_one_of({"nanosleep", "redux"}) &&
         (names(name_of(type)) || (type == DataType::U32 && name_[0] == 'v' && names("s32")));
}

bool Statement::has(std::string_view modifier) const {
  return std::ranges::find(modifiers_, modifier) != modifiers_.end();
}

bool Statement::take(std::string_view modifier) { return take_one_of({modifier}).has_value(); }

void Statement::expect(std::string_view modifier) { expect_one_of({modifier}); }

std::optional<size_t> Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    const auto* choice = std::ranges::find(choices, *modifier);
    if (choice == choices.end()) continue;
    modifiers_.erase(modifier);
    return choice - choices.begin();
  }
  return std::nullopt;
}

size_t Statement::expect_one_of(std::initializer_list<std::string_view> choices) {
  if (const std::optional<size_t> choice = take_one_of(choices)) return *choice;
  std::string list;
  for (const std::string_view choice : choices) list += fmt::format(" .{}", choice);
  invalid(fmt::format("needs{}{}", choices.size() > 1 ? " one of" : "", list));
}

std::optional<DataType> Statement::take_type() {
  for (const std::string_view modifier : modifiers_) {
    const std::optional<DataType> type = find_data_type(modifier);
    if (!type || !take(modifier)) continue;
    if (!first_type_) first_type_ = type;
    return type;
  }
  return std::nullopt;
}

DataType Statement::type() {
  const std::optional<DataType> type = take_type();
  if (!type) invalid("needs a type");
  return *type;
}

DataType Statement::type(std::initializer_list<DataType> allowed) {
  const DataType found = type();
  if (std::ranges::find(allowed, found) == allowed.end()) {
    invalid(fmt::format("does not take the type .{}", name_of(found)));
  }
  return found;
}

ir::Space Statement::take_space() {
  using enum ir::Space;
  constexpr ir::Space kSpaces[] = {Global, Shared, Shared, Cluster, Local,
                                   Const,  Param,  Param,  Param};
  if (has("shared::cta")) require(30, 78);
  if (has("param::entry") || has("param::func")) require(20, 83);
  const auto choice = take_one_of({"global", "shared", "shared::cta", "shared::cluster", "local",
                                   "const", "param", "param::entry", "param::func"});
  const ir::Space space = choice ? kSpaces[*choice] : Generic;
  if (space == Cluster) require(90, 78);
  return space;
}

ir::Order Statement::take_order(ir::Order otherwise) {
  const auto choice =
      take_one_of({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  const ir::Order order = choice ? static_cast<ir::Order>(*choice) : otherwise;
  if (choice && order != ir::Order::Volatile) require(70, 60);
  return order;
}

ir::Scope Statement::take_scope(ir::Scope otherwise) {
  const auto choice = take_one_of({"cta", "cluster", "gpu", "sys"});
  const ir::Scope scope = choice ? static_cast<ir::Scope>(*choice) : otherwise;
  if (choice && scope == ir::Scope::Cluster) require(90, 78);
  return scope;
}

uint32_t Statement::take_vector_size() {
  const auto choice = take_one_of({"v2", "v4", "v8"});
  return choice ? 2U << *choice : 1;
}

bool Statement::take_prefetch_size() {
  const std::optional<size_t> size = take_one_of({"L2::64B", "L2::128B", "L2::256B"});
  if (size) require(size == 2 ? 80 : 75, 74);
  return size.has_value();
}

bool Statement::take_cache_policy() {
  if (!take("L2::cache_hint")) return false;
  require(80, 74);
  return true;
}

const Header& Statement::header() const { return frame_.module().header; }

bool Statement::may_contract() const { return frame_.module().may_contract && !header().debug; }

void Statement::require(uint32_t sm, uint32_t version) const {
  if (header().sm < sm) invalid(fmt::format("requires .target sm_{} or later", sm));
  if (header().version < version) {
    invalid(fmt::format("requires PTX ISA .version {}.{} or later", version / 10, version % 10));
  }
}

void Statement::require_specific(std::initializer_list<uint32_t> sms, bool family) const {
  const Header& target = header();
  std::string list;
  for (const uint32_t sm : sms) {
    if (target.sm == sm && target.suffix == 'a') return;
    if (family && target.suffix != 0 && target.sm >= sm && target.sm / 10 == sm / 10) return;
    list += fmt::format("{} sm_{}a", list.empty() ? "" : " or", sm);
  }
  invalid(fmt::format("requires .target{}", list));
}

void Statement::invalid(const std::string& cause) const {
  throw Refusal{false, fmt::format("Instruction '{}': {}", opcode_, cause)};
}

void Statement::check(bool holds, std::string_view cause) const {
  if (!holds && is_strict_) invalid(std::string(cause));
}

void Statement::check_range(const Operand& operand, int64_t least, int64_t most) const {
  if (is_strict_ && operand.is(OperandKind::Integer) &&
      (operand.value < least || operand.value > most))
    invalid(fmt::format("{} is outside the range from {} to {}", operand.value, least, most));
}

void Statement::undescribed() const {
  unsupported("an operand that ptxas takes and the ISA does not describe");
}

void Statement::unsupported(const std::string& what) const {
  throw Refusal{true, fmt::format("'{}': {}", opcode_, what)};
}

}  // namespace softwarp::ptx::lower
