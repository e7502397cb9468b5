#include "debug/session/context.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "support/source_names.h"

namespace softwarp::debug {
namespace {

// Each copy has 2^32 addresses in here.
constexpr uint64_t kCopyWindow = 0xfcULL << 56;
constexpr uint64_t kLargestCopy = 16 << 20;

struct BuiltIn {
  const char* name;
  const char* type;
  size_t offset;
};

constexpr BuiltIn kBuiltIns[] = {{"threadIdx", "uint3", offsetof(BuiltIns, thread_index)},
                                 {"blockIdx", "uint3", offsetof(BuiltIns, block_index)},
                                 {"blockDim", "dim3", offsetof(BuiltIns, block_size)},
                                 {"gridDim", "dim3", offsetof(BuiltIns, grid_size)},
                                 {"$laneid", "int", offsetof(BuiltIns, lane)},
                                 {"$warpid", "int", offsetof(BuiltIns, warp)}};

// The special registers of PTX that stand for the same.
const std::map<std::string, std::string> kSpecialRegisters = {
    {"tid", "threadIdx"},  {"ctaid", "blockIdx"}, {"ntid", "blockDim"},
    {"nctaid", "gridDim"}, {"laneid", "$laneid"}, {"warpid", "$warpid"}};

std::optional<Value> find_among(const std::vector<NamedValue>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &NamedValue::name);
  return found != all.end() ? std::optional(found->value) : std::nullopt;
}

Scalar scalar_of(ptx::DataType type) {
  const auto size = static_cast<uint8_t>(std::min(bytes_of(type), 8U));
  if (type == ptx::DataType::F32 || type == ptx::DataType::F64 || type == ptx::DataType::F16)
    return {Scalar::Float, size};
  return {kind_of(type) == ptx::TypeKind::Unsigned && size != 4 ? Scalar::Unsigned : Scalar::Signed,
          size};
}

}  // namespace

std::optional<Value> find_built_in(const std::string& name, const Types& types) {
  if (name == "warpSize")
    return Value{types.of(kInt), Value::Computed, Term::constant(kInt, ir::kWarpSize)};
  const bool is_register = name[0] == '%' || name[0] == '$';
  const auto special = kSpecialRegisters.find(is_register ? name.substr(1) : "");
  for (const auto& [own, type, offset] : kBuiltIns)
    if (own == (special != kSpecialRegisters.end() ? special->second : name))
      return Value::at(types.find(type), kBuiltInWindow + offset);
  return std::nullopt;
}

Value History::keep(const Type* type, std::string bytes) {
  if (type->is_scalar())
    return {type, Value::Computed,
            Term::constant(type->real().scalar, bits_from(type->real().scalar, bytes))};
  copies_.push_back(std::move(bytes));
  return Value::at(type, kCopyWindow + ((copies_.size() - 1) << 32));
}

Value History::freeze(Value value, const Reader& read) {
  const Type& type = value.type->real();
  if (value.kind == Value::Missing) return value;
  if (type.is_scalar())
    return keep(value.type, bytes_from(type.scalar, evaluate(term_of(value), read)));
  if (value.kind != Value::Stored) return value;
  const uint64_t address = evaluate(value.term, read);
  if (type.size() == 0 || type.size() > kLargestCopy) return Value::at(value.type, address);
  return keep(value.type, read(address, type.size()));
}

size_t History::add(const Value& frozen) {
  values_.push_back(frozen);
  return values_.size();
}

std::optional<Value> History::find(const std::string& name) const {
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  const bool counts_back = name == "$" || name.starts_with("$$");
  size_t number = name == "$$" ? 1 : 0;
  const std::string digits = name.substr(name.starts_with("$$") ? 2 : 1);
  if (digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (counts_back || number == 0) number = values_.size() - number;
  if (number - 1 >= values_.size())
    throw Error(fmt::format("History has not yet reached {}.", name));
  return values_[number - 1];
}

Reader History::reader(Reader program) const {
  return [this, program = std::move(program)](uint64_t address, uint64_t size) {
    const uint64_t copy = (address - kCopyWindow) >> 32, offset = static_cast<uint32_t>(address);
    if (copy < copies_.size() && offset + size <= copies_[copy].size())
      return copies_[copy].substr(offset, size);
    if (!program) throw Error(fmt::format("Cannot access memory at address {:#x}", address));
    return program(address, size);
  };
}

Reader Context::reader() const {
  return history_.reader(thread_ ? launch_->reader(*thread_) : Reader());
}

Value Context::register_value(uint32_t index, const Type* type) const {
  const uint32_t reg = copy().mapped.first_register + index;
  if (index == kNone || !launch_->code().is_ever_written(reg) || type->size() > 8)
    return {type, Value::Missing};
  return Value::at(type, register_address(reg, frame_.saved));
}

// Compilers declare registers as bits, so their use tells more.
const Type* Context::register_type(uint32_t index) const {
  const ptx::Function& code = *copy().function.code;
  const ptx::DataType declared = code.registers[index];
  if (declared == ptx::DataType::Pred) return types_.find("bool");
  const std::string suffix = fmt::format(".f{}", bits_of(declared));
  const auto is_it = [&](const ptx::Operand& operand) {
    return operand.is(ptx::OperandKind::Register) && operand.index == index;
  };
  for (const ptx::Instruction& instruction : code.code) {
    const bool is_conversion = ptx::is_form_of(instruction.opcode, "cvt");
    if (instruction.opcode.ends_with(suffix) && bits_of(declared) <= 64 &&
        std::ranges::any_of(instruction.operands.subspan(is_conversion ? 1 : 0), is_it))
      return types_.of({Scalar::Float, static_cast<uint8_t>(bytes_of(declared))});
  }
  return types_.of(scalar_of(declared));
}

Value Context::value_of(const Variable& variable) const {
  const FunctionSymbols& function = copy().function;
  const Location location = function.locate(variable, frame_.position);
  const auto at = [&](Term base) {
    return member_of({variable.type, Value::Stored, std::move(base)},
                     {.type = variable.type, .offset = location.number});
  };
  if (location.kind == Location::Constant)
    return history_.keep(variable.type, bytes_from(kAddress, location.number));
  if (location.kind == Location::InRegister)
    return register_value(function.find_register(location.name), variable.type);
  if (location.kind == Location::AtSymbol) {
    if (auto base = launch_->code().address_of(location.name, frame_, launch_->variables()))
      return at(std::move(*base));
  } else if (location.kind == Location::AtRegister) {
    const Value base = register_value(function.find_register(location.name), types_.of(kAddress));
    if (base.kind == Value::Missing) return {variable.type, Value::Missing};
    // A parameter's own address is not generic: it is a small offset.
    const Term offset = term_of(base), limit = Term::constant(kAddress, uint64_t{1} << 32);
    const Term window = Term::constant(
        kAddress, ir::window_of(function.code->is_kernel ? ir::Space::Param : ir::Space::Local));
    return at({Term::Select,
               kAddress,
               0,
               {{Term::Less, kInt, 0, {offset, limit}},
                {Term::Add, kAddress, 0, {offset, window}},
                offset}});
  }
  return {variable.type, Value::Missing};
}

std::vector<NamedValue> Context::variables(bool wants_parameters) const {
  std::vector<NamedValue> all;
  const std::vector<Scope>& scopes = copy().function.scopes;
  for (uint32_t scope = frame_.scope;; scope = scopes[scope].parent) {
    for (const Variable& variable : scopes[scope].variables)
      if (variable.is_parameter == wants_parameters)
        all.push_back({variable.name, value_of(variable)});
    if (scopes[scope].function == scope) return all;
  }
}

std::vector<NamedValue> Context::parameters() const {
  const ptx::Function& code = *copy().function.code;
  if (copy().symbols.has_variables || frame_.scope != 0 || !code.is_kernel) return variables(true);
  std::vector<NamedValue> all;
  for (size_t at = 0; at < code.kernel_parameters.size(); ++at) {
    const ptx::Formal& formal = code.signature.parameters[at];
    const Type* type = types_.of(scalar_of(formal.type));
    if (formal.size == 8 && !type->is(Type::Float)) type = types_.pointer_to(types_.find("void"));
    if (formal.is_array) type = types_.array_of(types_.find("unsigned char"), formal.size);
    all.push_back(
        {fmt::format("param_{}", at),
         Value::at(type, ir::window_of(ir::Space::Param) + code.kernel_parameters[at].offset)});
  }
  return all;
}

std::vector<NamedValue> Context::locals() const { return variables(false); }

// The kernel's variables as PTX has them, without a type.
std::vector<NamedValue> Context::bare_symbols() const {
  std::vector<NamedValue> all;
  for (const ir::Symbol& symbol : launch_->code().traced().form.kernel.symbols)
    if (auto address = launch_->code().address_of(symbol.name, frame_, launch_->variables()))
      all.push_back({variable_name(symbol.name),
                     {types_.array_of(types_.find("unsigned char"), symbol.size), Value::Stored,
                      std::move(*address)}});
  return all;
}

std::vector<NamedValue> Context::built_ins() const {
  std::vector<NamedValue> all;
  for (const BuiltIn& built_in : kBuiltIns)
    all.push_back({built_in.name, *find_built_in(built_in.name, types_)});
  return all;
}

std::vector<NamedValue> Context::registers() const {
  const std::vector<std::string_view>& names = copy().function.code->register_names;
  std::vector<NamedValue> all;
  for (uint32_t index = 0; index < names.size(); ++index)
    if (!names[index].empty())
      all.push_back({std::string(names[index]), register_value(index, register_type(index))});
  std::ranges::sort(all, {}, [](const NamedValue& reg) {
    return std::tuple(reg.name.substr(0, reg.name.find_first_of("0123456789")), reg.name.size(),
                      reg.name);
  });
  return all;
}

std::optional<Value> Context::result() const {
  const Type* type = copy().function.scopes[0].result;
  if (type == nullptr || type->is(Type::Void) || copy().mapped.result.empty() ||
      copy().function.scopes[frame_.scope].function != 0)
    return std::nullopt;
  std::string bytes(type->size(), 0);
  for (const auto& [offset, size, value] : copy().mapped.result)
    if (offset < bytes.size())
      bytes.replace(offset, size, reader()(register_address(value.reg()), size));
  return history_.keep(type, std::move(bytes));
}

std::optional<Value> Context::find_in_program(const std::string& name) const {
  const FunctionSymbols& function = copy().function;
  if (const Variable* variable = function.find_variable(frame_.scope, name))
    return value_of(*variable);
  if (const Variable* self = function.find_variable(frame_.scope, "this");
      self && self->type->is(Type::Pointer)) {
    const Value pointer = value_of(*self);
    Value object{self->type->real().target, Value::Missing};
    if (pointer.kind != Value::Missing) object = {object.type, Value::Stored, term_of(pointer)};
    if (auto member = find_member(object, name)) return member;
  }
  if (const auto global = copy().symbols.globals.find(name); global != copy().symbols.globals.end())
    return value_of(global->second);
  if (auto built_in = find_built_in(name, types_)) return built_in;
  if (name[0] == '%' || name[0] == '$') {
    for (const std::string& spelling : {"%" + name.substr(1), name.substr(1)})
      if (const uint32_t index = function.find_register(spelling); index != kNone)
        return register_value(index, register_type(index));
  }
  if (auto parameter = find_among(parameters(), name)) return parameter;
  return find_among(bare_symbols(), name);
}

Value Context::find(const std::string& name) const {
  if (name[0] == '$')
    if (auto kept = history_.find(name)) return *kept;
  if (launch_ != nullptr)
    if (auto found = find_in_program(name)) return *found;
  std::string hint;
  if (launch_ == nullptr)
    hint = " Variables exist while the program is stopped in a kernel.";
  else if (name[0] != '%' && name[0] != '$' && !copy().symbols.has_variables)
    hint = " Build with -G for variables; `info registers` shows PTX's.";
  throw Error(fmt::format("No symbol \"{}\" in current context.{}", name, hint));
}

const Type* Context::find_type(const std::string& name) const {
  if (launch_ == nullptr) return types_.find(name);
  if (copy().function.find_variable(frame_.scope, name) != nullptr) return nullptr;
  const auto squeezed = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  const std::string wanted = squeezed(name);
  const Type* found = types_.find(name);
  for (const auto& [own, type] : copy().symbols.named_types) {
    const std::string candidate = squeezed(own);
    if (candidate == wanted) return type;
    if (!found && (candidate.ends_with("::" + wanted) || wanted.ends_with("::" + candidate)))
      found = type;
  }
  return found;
}

void Context::assign(const Value& target, const Value& source) const {
  const Value place = without_reference(target);
  if (place.kind != Value::Stored || !thread_)
    throw Error("Left operand of assignment is not an lvalue.");
  const Reader read = reader();
  const uint64_t address = debug::evaluate(place.term, read);
  if (!place.type->is_scalar()) {
    const Value whole = without_reference(source);
    if (whole.kind != Value::Stored ||
        whole.type->real().spelling() != place.type->real().spelling())
      throw Error("Invalid cast.");
    return launch_->write(*thread_, address,
                          read(debug::evaluate(whole.term, read), whole.type->size()));
  }
  const Scalar type = place.type->real().scalar;
  uint64_t bits = debug::evaluate(compiler().cast(source, place.type).term, read);
  if (place.bits != 0) {
    const uint64_t mask = ~uint64_t{0} >> (64 - place.bits) << place.first_bit;
    bits = (bits << place.first_bit & mask) | (bits_from(type, read(address, type.size)) & ~mask);
  }
  launch_->write(*thread_, address, bytes_from(type, bits));
}

Value Context::evaluate(const Syntax& syntax) const {
  const Compiler compile = compiler();
  if (syntax.kind != Syntax::Assignment) return compile.compile(syntax);
  const Syntax& left = syntax.operands[0];
  Value value = history_.freeze(without_reference(evaluate(syntax.operands[1])), reader());
  std::optional<Value> old;
  if (!syntax.text.empty()) {
    old = history_.freeze(without_reference(compile.compile(left)), reader());
    value = history_.freeze(compile.binary(syntax.text, *old, value), reader());
  }
  if (left.kind == Syntax::Name && left.text[0] == '$' &&
      (!launch_ || !find_in_program(left.text))) {
    if (left.text.find_first_not_of("$0123456789") == std::string::npos)
      throw Error("Left operand of assignment is not an lvalue.");
    history_.set(left.text, value);
  } else {
    const Value target = compile.compile(left);
    assign(target, value);
    if (target.type->is_scalar()) value = without_reference(target);
  }
  return syntax.operands.size() > 2 ? *old : value;
}

int64_t Context::integer(std::string_view text) const {
  const Value value = compiler().cast(evaluate(text), types_.find("long"));
  return static_cast<int64_t>(debug::evaluate(value.term, reader()));
}

}  // namespace softwarp::debug
