// DWARF in PTX has its own ways: the number of a register is its name in ASCII, and a variable in
// memory is at a symbol of PTX. nvcc also describes C++ as the C that its front end makes of it.
#include "debug/symbols/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "support/text.h"

namespace softwarp::debug {
namespace {

constexpr int kMostDepth = 1000;

struct Die {
  mutable Dwarf_Die raw;

  int tag() const { return dwarf_tag(&raw); }
  // An inlined or defined thing has those of its declaration too.
  Dwarf_Attribute* attribute(unsigned name, Dwarf_Attribute& room) const {
    return dwarf_attr_integrate(&raw, name, &room);
  }
  std::string text(unsigned name = DW_AT_name) const {
    Dwarf_Attribute room;
    const char* value = dwarf_formstring(attribute(name, room));
    return value != nullptr ? value : "";
  }
  std::optional<uint64_t> number(unsigned name) const {
    Dwarf_Attribute room;
    Dwarf_Word value = 0;
    if (dwarf_formudata(attribute(name, room), &value) == 0) return value;
    return std::nullopt;
  }
  std::optional<Die> reference(unsigned name) const {
    Dwarf_Attribute room;
    Die target{};
    if (dwarf_formref_die(attribute(name, room), &target.raw) != nullptr) return target;
    return std::nullopt;
  }
  std::string linkage_name() const {
    const std::string name = text(DW_AT_MIPS_linkage_name);
    return name.empty() ? text(DW_AT_linkage_name) : name;
  }
  std::vector<Die> children() const {
    std::vector<Die> all;
    Die child{};
    for (int end = dwarf_child(&raw, &child.raw); end == 0;
         end = dwarf_siblingof(&child.raw, &child.raw))
      all.push_back(child);
    return all;
  }
  std::vector<std::pair<uint64_t, uint64_t>> ranges() const {
    std::vector<std::pair<uint64_t, uint64_t>> all;
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&raw, at, &base, &begin, &end)) > 0;)
      all.emplace_back(begin, end);
    return all;
  }
};

std::string type_name(const std::string& name) {
  constexpr std::string_view kSubobject = "__SO__";
  if (!name.starts_with(kSubobject)) return demangled(name);
  const std::string rest = name.substr(kSubobject.size());
  return demangled(rest.starts_with("_Z") ? rest : "_Z" + rest);
}

std::string register_name(uint64_t number) {
  std::string name;
  for (; number != 0; number >>= 8) name.insert(name.begin(), static_cast<char>(number));
  return name;
}

class DwarfReader {
 public:
  DwarfReader(const Sections& sections, std::span<FunctionSymbols* const> functions,
              ModuleSymbols& module, Types& types)
      : sections_(sections), functions_(functions), module_(module), types_(types) {}

  void read_outer(const Die& parent, const std::string& prefix, int depth);

 private:
  void read_scope(const Die& die, FunctionSymbols& function, uint32_t scope, int depth);
  void read_declaration(const Die& die, const std::string& prefix);
  void add_global(const std::string& prefix, Variable variable);
  Variable read_variable(const Die& die);
  Location read_location(std::span<const Dwarf_Op> operations) const;
  const Type* type_of(const Die& owner);
  Type read_type(const Die& die);
  void read_members(const Die& die, Type& type);

  const Sections& sections_;
  std::span<FunctionSymbols* const> functions_;
  ModuleSymbols& module_;
  Types& types_;
  std::map<const void*, const Type*> known_;
  std::vector<std::pair<Die, Type*>> open_structures_;
  int type_depth_ = 0;
};

Type base_type(const Die& die) {
  const uint64_t encoding = die.number(DW_AT_encoding).value_or(0);
  const uint64_t size = die.number(DW_AT_byte_size).value_or(0);
  Type type{.kind = Type::Integer, .name = die.text()};
  const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  type.scalar = {is_signed ? Scalar::Signed : Scalar::Unsigned, static_cast<uint8_t>(size)};
  if (encoding == DW_ATE_boolean) type.kind = Type::Boolean;
  if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char)
    type.kind = Type::Character;
  if (encoding == DW_ATE_float && size > 1) {
    type.kind = Type::Float;
    type.scalar.kind = type.name == "__bf16" ? Scalar::Bfloat : Scalar::Float;
  }
  return type;
}

Type DwarfReader::read_type(const Die& die) {
  const std::string name = type_name(die.text());
  const uint64_t size = die.number(DW_AT_byte_size).value_or(0);
  switch (die.tag()) {
    case DW_TAG_base_type:
      if (std::has_single_bit(size) && size <= 8) return base_type(die);
      if (size != 16) break;
      return {.kind = Type::Structure,
              .name = name,
              .structure_size = size,
              .members = {{"low", types_.of(kAddress), 0}, {"high", types_.of(kAddress), 8}}};
    case DW_TAG_pointer_type:
      return {.kind = Type::Pointer, .target = type_of(die), .scalar = kAddress};
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      return {.kind = Type::Reference, .target = type_of(die), .scalar = kAddress};
    case DW_TAG_typedef:
      return {.kind = Type::Alias, .name = name, .target = type_of(die)};
    case DW_TAG_const_type:
      return {.kind = Type::Qualified, .name = "const", .target = type_of(die)};
    case DW_TAG_volatile_type:
      return {.kind = Type::Qualified, .name = "volatile", .target = type_of(die)};
    case DW_TAG_restrict_type:
      return *type_of(die);
    case DW_TAG_subroutine_type:
      return {.kind = Type::Function, .target = type_of(die)};
    case DW_TAG_array_type: {
      const Type* type = type_of(die);
      for (const std::vector<Die> bounds = die.children();
           const Die& bound : std::views::reverse(bounds))
        type = types_.array_of(
            type,
            bound.number(DW_AT_count).value_or(bound.number(DW_AT_upper_bound).value_or(-1) + 1));
      return *type;
    }
    case DW_TAG_enumeration_type: {
      Type type{.kind = Type::Enumeration, .name = name, .scalar = kInt};
      if (std::has_single_bit(size) && size <= 8) type.scalar.size = size;
      for (const Die& child : die.children())
        type.enumerators.emplace_back(
            demangled(child.text()),
            convert(child.number(DW_AT_const_value).value_or(0), kAddress, type.scalar));
      return type;
    }
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      if (name == "__half" || name == "__nv_bfloat16") return *types_.find(name);
      return {
          .kind = Type::Structure, .name = name.empty() ? "{...}" : name, .structure_size = size};
    default:
      break;
  }
  return {.name = name.empty() ? "void" : name};
}

void DwarfReader::read_members(const Die& die, Type& type) {
  for (const Die& child : die.children()) {
    const bool is_base = child.tag() == DW_TAG_inheritance;
    if ((child.tag() != DW_TAG_member && !is_base) || dwarf_hasattr(&child.raw, DW_AT_declaration))
      continue;
    Member member{child.text(), type_of(child)};
    member.is_base = is_base || member.name.starts_with("__b_");
    Dwarf_Attribute room;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_getlocation(child.attribute(DW_AT_data_member_location, room), &operations, &count) ==
        0) {
      // Where a virtual base is shows only at run time.
      if (count != 1) continue;
      member.offset = operations[0].number;
    }
    if (const uint64_t bits = child.number(DW_AT_bit_size).value_or(0)) {
      const uint64_t unit = 8 * child.number(DW_AT_byte_size).value_or(member.type->size());
      const uint64_t first =
          child.number(DW_AT_data_bit_offset)
              .value_or(unit - bits - child.number(DW_AT_bit_offset).value_or(0));
      const uint64_t whole = std::max<uint64_t>(member.type->size(), 1);
      member.offset += first / (8 * whole) * whole;
      member.first_bit = first % (8 * whole);
      member.bits = bits;
    }
    type.members.push_back(std::move(member));
  }
}

// Members are read last, since they may lead back to the type.
const Type* DwarfReader::type_of(const Die& owner) {
  const std::optional<Die> die = owner.reference(DW_AT_type);
  if (!die || type_depth_ > kMostDepth) return types_.find("void");
  if (const auto found = known_.find(die->raw.addr); found != known_.end()) return found->second;
  ++type_depth_;
  Type& type = types_.add(read_type(*die));
  known_[die->raw.addr] = &type;
  if (type.kind == Type::Structure) open_structures_.emplace_back(*die, &type);
  if (!type.name.empty() && type.kind != Type::Qualified)
    module_.named_types.emplace(type.name, &type);
  while (type_depth_ == 1 && !open_structures_.empty()) {
    const auto [open, structure] = open_structures_.back();
    open_structures_.pop_back();
    read_members(open, *structure);
  }
  --type_depth_;
  return &type;
}

Location DwarfReader::read_location(std::span<const Dwarf_Op> operations) const {
  if (operations.empty()) return {};
  const Dwarf_Op& first = operations[0];
  const bool is_value = operations.back().atom == DW_OP_stack_value;
  Location location;
  if (first.atom == DW_OP_regx) {
    location = {Location::InRegister, register_name(first.number)};
  } else if (first.atom == DW_OP_bregx) {
    location = {is_value ? Location::InRegister : Location::AtRegister, register_name(first.number),
                first.number2};
  } else if (first.atom == DW_OP_addr && !is_value) {
    location = {Location::AtSymbol, sections_.symbol_at(first.number),
                static_cast<uint32_t>(first.number)};
  } else if (first.atom >= DW_OP_const1u && first.atom <= DW_OP_consts) {
    location = {Location::Constant, {}, first.number};
  } else if (first.atom >= DW_OP_lit0 && first.atom <= DW_OP_lit31) {
    location = {Location::Constant, {}, uint64_t{first.atom} - DW_OP_lit0};
  }
  for (const Dwarf_Op& next : operations.subspan(1)) {
    if (next.atom == DW_OP_plus_uconst)
      location.number += next.number;
    else if (next.atom != DW_OP_stack_value)
      return {};
  }
  return location.kind == Location::InRegister && location.number != 0 ? Location() : location;
}

Variable DwarfReader::read_variable(const Die& die) {
  Variable variable{die.text(), type_of(die), die.tag() == DW_TAG_formal_parameter};
  if (variable.name.starts_with("_Z")) variable.name = demangled(variable.name);
  Dwarf_Attribute room;
  Dwarf_Block block;
  if (const auto value = die.number(DW_AT_const_value)) {
    variable.location = {Location::Constant, {}, *value};
  } else if (dwarf_formblock(die.attribute(DW_AT_const_value, room), &block) == 0) {
    const std::string_view bytes(reinterpret_cast<const char*>(block.data), block.length);
    variable.location = {Location::Constant, {}, bits_from(kAddress, bytes)};
  } else if (Dwarf_Attribute* place = die.attribute(DW_AT_location, room)) {
    Dwarf_Addr base = 0, begin = 0, end = 0;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(place, at, &base, &begin, &end, &operations, &count)) > 0;) {
      const Location location = read_location({operations, count});
      if (end == ~Dwarf_Addr{0})
        variable.location = location;
      else
        variable.ranges.push_back(
            {static_cast<uint32_t>(begin), static_cast<uint32_t>(end), location});
    }
  } else if (die.tag() == DW_TAG_variable && dwarf_hasattr(&die.raw, DW_AT_external)) {
    const std::string symbol = die.linkage_name();
    variable.location = {Location::AtSymbol, symbol.empty() ? variable.name : symbol};
  }
  return variable;
}

void DwarfReader::add_global(const std::string& prefix, Variable variable) {
  module_.globals.try_emplace(prefix + variable.name, variable);
  if (const size_t last = variable.name.rfind("::"); last != std::string::npos)
    variable.name.erase(0, last + 2);
  // One that is in no namespace has the better right to the plain name.
  if (prefix.empty())
    module_.globals[variable.name] = variable;
  else
    module_.globals.try_emplace(variable.name, variable);
}

// A type's enumerators and constants.
void DwarfReader::read_declaration(const Die& die, const std::string& prefix) {
  const std::string inner = prefix + type_name(die.text()) + "::";
  if (die.tag() == DW_TAG_enumeration_type) {
    const Type& type = types_.add(read_type(die));
    for (const auto& [name, value] : type.enumerators) {
      const Variable constant{
          name, &type, false, {Location::Constant, {}, static_cast<uint64_t>(value)}};
      add_global(inner, constant);
      module_.globals.try_emplace(prefix + name, constant);
    }
    return;
  }
  for (const Die& child : die.children())
    if (child.tag() == DW_TAG_member && child.number(DW_AT_const_value))
      add_global(inner, read_variable(child));
}

void DwarfReader::read_scope(const Die& die, FunctionSymbols& function, uint32_t scope, int depth) {
  std::vector<Die> children = die.children();
  // What is the same in every copy of an inlined function stands with its declaration only.
  if (const auto abstract = die.reference(DW_AT_abstract_origin)) {
    std::set<std::string> own;
    for (const Die& child : children) own.insert(child.text());
    for (const Die& child : abstract->children())
      if (!child.text().empty() && !own.contains(child.text())) children.push_back(child);
  }
  for (const Die& child : children) {
    const int tag = child.tag();
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ||
        tag == DW_TAG_template_value_parameter) {
      if (child.text().empty()) continue;
      function.scopes[scope].variables.push_back(read_variable(child));
      module_.has_variables = true;
    } else if (tag == DW_TAG_template_type_parameter || tag == DW_TAG_typedef) {
      module_.named_types.emplace(child.text(), type_of(child));
    } else if (tag == DW_TAG_enumeration_type) {
      read_declaration(child, {});
    }
    if ((tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine) || depth > kMostDepth)
      continue;
    const auto inner = static_cast<uint32_t>(function.scopes.size());
    Scope added{scope, function.scopes[scope].function};
    if (tag == DW_TAG_inlined_subroutine) {
      const std::string symbol = child.linkage_name();
      added = {scope,
               inner,
               symbol.empty() ? child.text() : display_name(symbol),
               {static_cast<uint32_t>(child.number(DW_AT_call_file).value_or(0)),
                static_cast<uint32_t>(child.number(DW_AT_call_line).value_or(0))}};
    }
    function.scopes.push_back(std::move(added));
    for (const auto& [begin, end] : child.ranges())
      for (uint32_t at = begin;
           at < std::min<size_t>(static_cast<uint32_t>(end), function.scope_at.size()); ++at)
        function.scope_at[at] = inner;
    read_scope(child, function, inner, depth + 1);
  }
}

void DwarfReader::read_outer(const Die& parent, const std::string& prefix, int depth) {
  if (depth > kMostDepth) return;
  for (const Die& die : parent.children()) {
    const int tag = die.tag();
    if (tag == DW_TAG_subprogram) {
      const auto ranges = die.ranges();
      const uint64_t index = ranges.empty() ? functions_.size() : (ranges[0].first >> 32) - 1;
      if (index >= functions_.size()) continue;
      functions_[index]->scopes[0].result = type_of(die);
      read_scope(die, *functions_[index], 0, 0);
    } else if (tag == DW_TAG_variable) {
      if (!die.text().empty()) add_global(prefix, read_variable(die));
    } else if (tag == DW_TAG_namespace) {
      read_outer(die, die.text().empty() ? prefix : prefix + die.text() + "::", depth + 1);
    } else if (tag == DW_TAG_enumeration_type) {
      read_declaration(die, prefix);
    } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
      read_declaration(die, prefix);
      read_outer(die, prefix + type_name(die.text()) + "::", depth + 1);
    }
  }
}

}  // namespace

void read_dwarf(const Sections& sections, std::span<FunctionSymbols* const> functions,
                ModuleSymbols& module, Types& types) {
  if (!sections.has(".debug_info")) return;
  std::string file = sections.as_elf();
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(file.data(), file.size()), elf_end);
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr), dwarf_end);
  DwarfReader reader(sections, functions, module, types);
  Die root{};
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root.raw, nullptr) == 0;)
    reader.read_outer(root, {}, 0);
}

}  // namespace softwarp::debug
