// Declarations of registers and variables, and initialisers.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "ptx/limits.h"
#include "ptx/parse/expression.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

uint32_t parse_alignment(Lexer& lexer) {
  const uint32_t alignment = lexer.expect_count("an alignment");
  if (!std::has_single_bit(alignment) || alignment > kMaxAlignment) {
    lexer.fail(fmt::format("An alignment must be a power of two, up to {}", kMaxAlignment));
  }
  return alignment;
}

// What follows .ptr describes the memory pointed to, not the parameter.
void skip_pointer_attributes(Lexer& lexer) {
  for (const std::string_view space : {".global", ".shared", ".const", ".local"})
    lexer.accept(space);
  if (lexer.accept(".align")) parse_alignment(lexer);
}

// The other types are only formats that instructions give to bits.
bool is_declarable(DataType type) {
  using enum DataType;
  if (is_float(type)) return type == F16 || type == F16x2 || type == F32 || type == F64;
  return type == Pred || (bits_of(type) >= 8 && kind_of(type) != TypeKind::Packed);
}

}  // namespace

// These may also stand before the state space.
Storage Parser::parse_attributes(Storage storage) {
  for (;;) {
    if (lexer_.accept(".align")) {
      storage.alignment = parse_alignment(lexer_);
    } else if (lexer_.accept(".attribute")) {
      lexer_.expect('(');
      do {
        if (lexer_.accept(".unified")) {
          skip_group('(', ')');
        } else if (lexer_.accept(".managed")) {
          storage.managed = true;
        } else {
          lexer_.fail_expecting(".managed or .unified");
        }
      } while (lexer_.accept(','));
      lexer_.expect(')');
    } else {
      return storage;
    }
  }
}

Storage Parser::parse_storage(Storage storage) {
  storage = parse_attributes(storage);
  if (lexer_.at(".v2") || lexer_.at(".v4") || (lexer_.at(".v8") && !module_.is_strict()))
    storage.vector_size = lexer_.next().text.back() - '0';
  constexpr std::string_view kOpaque[] = {".texref", ".samplerref", ".surfref"};
  if (const auto* name = std::ranges::find(kOpaque, lexer_.peek().text);
      name != std::end(kOpaque)) {
    storage.type = DataType::U64;
    storage.opaque = static_cast<Opaque>(1 + name - kOpaque);
    check(storage.opaque != Opaque::Sampler || module_.header.has_samplers,
          "A .samplerref needs texmode_independent in .target");
  } else {
    const std::string_view word = lexer_.at(TokenKind::Directive) ? lexer_.peek().text : ".";
    const std::optional<DataType> type = find_data_type(word.substr(1));
    if (!type) lexer_.fail_expecting("a type");
    if (!is_declarable(*type))
      lexer_.fail(fmt::format("Nothing is declared as .{}; use a .b type", name_of(*type)));
    storage.type = *type;
  }
  if (storage.type == DataType::B128) require(".b128", 70, 83);
  if (storage.type == DataType::F16x2) require(".f16x2", 53, 42);
  lexer_.next();
  storage.is_pointer = lexer_.accept(".ptr");
  if (storage.is_pointer) skip_pointer_attributes(lexer_);
  if (storage.vector_size != 1 &&
      (storage.type == DataType::B128 || storage.type == DataType::Pred)) {
    lexer_.fail(fmt::format("There are no vectors of .{}", name_of(storage.type)));
  }
  check(storage.element_size() <= 16, "A vector may have at most 16 bytes");
  storage.alignment = std::max(storage.alignment, storage.element_size());
  return storage;
}

void Parser::check_variable(const Storage& storage, ir::Space space) const {
  if (storage.type == DataType::Pred) lexer_.fail("Only a register can be a .pred");
  const bool is_formal = function_ == nullptr && space == ir::Space::Param;
  check(!storage.is_pointer || is_formal, "Only a kernel's parameter can be a .ptr");
  check(!storage.managed || space == ir::Space::Global, "Only a .global variable can be .managed");
  check(storage.vector_size == 1 || space != ir::Space::Param, "A .param cannot be a vector");
  check(storage.opaque == Opaque::None || is_formal ||
            (function_ == nullptr && space == ir::Space::Global),
        "A reference is a .global variable outside functions, or a kernel's parameter");
}

// An open length is 0.
std::vector<uint64_t> Parser::parse_dimensions() {
  std::vector<uint64_t> dimensions;
  while (lexer_.accept('[')) {
    dimensions.push_back(lexer_.at(']') ? 0 : parse_integer(lexer_));
    if (dimensions.size() > kMaxNesting) {
      lexer_.fail(fmt::format("An array may have at most {} dimensions", kMaxNesting));
    }
    lexer_.expect(']');
  }
  return dimensions;
}

uint64_t Parser::size_of(const Storage& storage, std::span<const uint64_t> dimensions) const {
  uint64_t size = storage.element_size();
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    if (__builtin_mul_overflow(size, *dimension, &size) || size > kMaxVariableBytes) {
      lexer_.fail(fmt::format("A variable may have at most {} GiB", kMaxVariableBytes >> 30));
    }
  }
  return size;
}

void Parser::parse_registers() {
  const Storage storage = parse_storage();
  if (lexer_.accept(';')) return;
  do {
    const std::string_view name = expect_name();
    if (lexer_.accept('<')) {
      names_.declare_range(name, lexer_.expect_count("a count"), storage.type, storage.vector_size);
      lexer_.expect('>');
    } else {
      declare(name, add_registers(*function_, name, storage.type, storage.vector_size));
    }
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

Operand Parser::parse_local(Function& function, ir::Space space, const Storage& storage,
                            std::string_view name) {
  check_variable(storage, space);
  const std::vector<uint64_t> dimensions = parse_dimensions();
  const uint64_t size = size_of(storage, dimensions);
  frame_bytes_ += size + storage.alignment;
  if (frame_bytes_ > kMaxFrameBytes) {
    lexer_.fail(fmt::format("A function may have at most {} MiB of .local and .param variables",
                            kMaxFrameBytes >> 20));
  }
  function.locals.push_back({name, space, static_cast<uint32_t>(size), storage.alignment,
                             storage.element_size(), storage.type, !dimensions.empty()});
  return {.kind = OperandKind::Local, .index = static_cast<uint32_t>(function.locals.size() - 1)};
}

void Parser::parse_locals(ir::Space space, const Storage& attributes) {
  const Storage storage = parse_storage(attributes);
  if (lexer_.accept(';')) return;
  do {
    for (const std::string_view name : parse_numbered_names()) {
      declare(name, {parse_local(*function_, space, storage, name)});
      check(function_->locals.back().size != 0, "This array needs a length");
    }
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

void Parser::parse_variables(Linkage linkage, ir::Space space, const Storage& attributes) {
  const Storage storage = parse_storage(attributes);
  check_variable(storage, space);
  check(linkage != Linkage::Common || space == ir::Space::Global,
        "Only a .global variable can be .common");
  if (lexer_.accept(';')) return;
  do {
    for (const std::string_view name : parse_numbered_names())
      parse_variable(linkage, space, storage, name);
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

void Parser::parse_variable(Linkage linkage, ir::Space space, const Storage& storage,
                            std::string_view name) {
  std::vector<uint64_t> dimensions = parse_dimensions();
  const uint32_t index = declare_symbol(name, {.linkage = linkage,
                                               .line = lexer_.peek().line,
                                               .is_defined = linkage != Linkage::Extern,
                                               .space = space,
                                               .managed = storage.managed,
                                               .opaque = storage.opaque,
                                               .type = storage.type,
                                               .size = size_of(storage, dimensions),
                                               .alignment = storage.alignment,
                                               .element_size = storage.element_size()});
  if (!lexer_.accept('=')) {
    if (linkage != Linkage::Extern && symbol_at(index).size == 0)
      lexer_.fail(fmt::format("'{}' needs a length, or .extern", name));
    return;
  }
  if (space == ir::Space::Shared || linkage == Linkage::Extern) {
    lexer_.fail(fmt::format("'{}' cannot have an initial value", name));
  }
  if (storage.opaque != Opaque::None) return parse_opaque_initialiser();
  check(storage.type != DataType::F16 && storage.type != DataType::F16x2,
        "Give a .b type to halves that have initial values");

  Symbol& symbol = module_.symbols[index - first_symbol_];
  if (storage.vector_size != 1) dimensions.push_back(storage.vector_size);
  const uint64_t end = parse_initialiser(symbol, storage.type, dimensions, 0);
  symbol.size = std::max(symbol.size, size_of({}, {&end, 1}));
}

// { name = value, ... }
void Parser::parse_opaque_initialiser() {
  lexer_.expect('{');
  do {
    lexer_.expect(TokenKind::Word, "the name of a field");
    lexer_.expect('=');
    if (!lexer_.accept(TokenKind::Word)) parse_integer(lexer_);
  } while (lexer_.accept(','));
  lexer_.expect('}');
}

// Gives the offset after the last element.
uint64_t Parser::parse_initialiser(Symbol& symbol, DataType type,
                                   std::span<const uint64_t> dimensions, uint64_t offset) {
  if (dimensions.empty()) {
    parse_initial_value(symbol, type, offset);
    return offset + bytes_of(type);
  }
  const uint64_t stride = size_of({.type = type}, dimensions.subspan(1));
  if (stride == 0) lexer_.fail("Only an array's first dimension may be left open");
  lexer_.expect('{');
  for (uint64_t count = 0; !lexer_.accept('}'); ++count, offset += stride) {
    if (count != 0) lexer_.expect(',');
    if ((dimensions[0] != 0 && count == dimensions[0]) || offset > kMaxVariableBytes) {
      lexer_.fail(fmt::format("Too many initial values for '{}'", symbol.name));
    }
    parse_initialiser(symbol, type, dimensions.subspan(1), offset);
  }
  return offset;
}

void Parser::parse_initial_value(Symbol& symbol, DataType type, uint64_t offset) {
  const uint32_t size = bytes_of(type);
  initial_bytes_ += offset + size - symbol.initial.size();
  if (initial_bytes_ > kMaxInitialBytes) {
    lexer_.fail(
        fmt::format("A module may have at most {} MiB of initial values", kMaxInitialBytes >> 20));
  }
  symbol.initial.resize(offset + size);

  const auto at_address = [&] { return lexer_.at(TokenKind::Word) && !lexer_.at("WARP_SZ"); };
  constexpr std::string_view kNeedsUnsigned = "A variable that holds an address needs a .u type";
  if (at_address()) {
    check(kind_of(type) == TypeKind::Unsigned, kNeedsUnsigned);
    if (size != 4 && size != 8) lexer_.fail("An address needs a type of 32 or 64 bits");
    return parse_initial_address(symbol, {.offset = offset, .size = static_cast<uint8_t>(size)});
  }
  const Operand constant = parse_constant(lexer_);
  if (kind_of(type) != TypeKind::Bits && is_float(type) == constant.is(OperandKind::Integer))
    lexer_.fail(fmt::format("This initial value does not fit the type .{}", name_of(type)));
  uint64_t bits = constant_bits(constant, type);
  if (lexer_.accept('(')) {  // 0xff00(value) is one byte of the value
    const auto shift = static_cast<uint8_t>(std::countr_zero(bits) % 64);
    if (bits >> shift != 0xff) lexer_.fail("A mask must select one byte");
    bits = 0;
    if (at_address()) {
      check(kind_of(type) == TypeKind::Unsigned, kNeedsUnsigned);
      parse_initial_address(symbol, {.offset = offset, .size = 1, .shift = shift});
    } else {
      bits = static_cast<uint64_t>(parse_integer(lexer_)) >> shift & 0xff;
    }
    lexer_.expect(')');
  }
  std::memcpy(&symbol.initial[offset], &bits, std::min<size_t>(size, sizeof bits));
}

void Parser::parse_initial_address(Symbol& symbol, AddressInitialiser address) {
  address.generic = lexer_.accept("generic");
  if (address.generic) lexer_.expect('(');
  address.symbol = expect_symbol();
  if (address.generic) lexer_.expect(')');
  if (lexer_.at('+') || lexer_.at('-')) address.addend = parse_integer(lexer_);
  if (symbol_at(address.symbol).space == ir::Space::Shared) {
    lexer_.fail("The address of a .shared variable cannot be an initial value");
  }
  symbol.addresses.push_back(address);
}

}  // namespace softwarp::ptx
