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
      Lexer inside = lexer_;
      skip_group('(', ')');
      inside.next();
      storage.managed = storage.managed || inside.at(".managed");
    } else {
      return storage;
    }
  }
}

Storage Parser::parse_storage(Storage storage) {
  bool has_type = false;
  while (lexer_.at(TokenKind::Directive)) {
    if (const auto type = find_data_type(lexer_.peek().text.substr(1)); type && !has_type) {
      if (!is_declarable(*type))
        lexer_.fail(fmt::format("Nothing is declared as .{}; use a .b type", name_of(*type)));
      storage.type = *type;
      has_type = true;
      lexer_.next();
    } else if (lexer_.at(".align") || lexer_.at(".attribute")) {
      storage = parse_attributes(storage);
    } else if (lexer_.at(".v2") || lexer_.at(".v4") || lexer_.at(".v8")) {
      storage.vector_size = lexer_.next().text.back() - '0';
    } else if (lexer_.accept(".ptr")) {
      skip_pointer_attributes(lexer_);
    } else if (lexer_.accept(".texref") || lexer_.accept(".samplerref") ||
               lexer_.accept(".surfref")) {
      storage.type = DataType::U64;
      storage.is_opaque = has_type = true;
    } else {
      break;
    }
  }
  if (!has_type) lexer_.fail_expecting("a type");
  if (storage.vector_size != 1 &&
      (storage.type == DataType::B128 || storage.type == DataType::Pred)) {
    lexer_.fail(fmt::format("There are no vectors of .{}", name_of(storage.type)));
  }
  storage.alignment = std::max(storage.alignment, storage.element_size());
  return storage;
}

void Parser::check_memory_type(const Storage& storage) const {
  if (storage.type == DataType::Pred) lexer_.fail("Only a register can be a .pred");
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
  do {
    const std::string_view name = expect_name();
    if (lexer_.accept('<')) {
      names_.declare_range(name, lexer_.expect_count("a count"), storage.type, storage.vector_size);
      lexer_.expect('>');
    } else {
      names_.declare(name, add_registers(*function_, storage.type, storage.vector_size));
    }
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

Operand Parser::parse_local(Function& function, ir::Space space, const Storage& storage,
                            std::string_view name) {
  check_memory_type(storage);
  const uint64_t size = size_of(storage, parse_dimensions());
  frame_bytes_ += size + storage.alignment;
  if (frame_bytes_ > kMaxFrameBytes) {
    lexer_.fail(fmt::format("A function may have at most {} MiB of .local and .param variables",
                            kMaxFrameBytes >> 20));
  }
  function.locals.push_back(
      {name, space, static_cast<uint32_t>(size), storage.alignment, storage.element_size()});
  return {.kind = OperandKind::Local, .index = static_cast<uint32_t>(function.locals.size() - 1)};
}

void Parser::parse_locals(ir::Space space, const Storage& attributes) {
  const Storage storage = parse_storage(attributes);
  do {
    for (const std::string_view name : parse_numbered_names())
      names_.declare(name, {parse_local(*function_, space, storage, name)});
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

void Parser::parse_variables(Linkage linkage, ir::Space space, const Storage& attributes) {
  const Storage storage = parse_storage(attributes);
  check_memory_type(storage);
  do {
    for (const std::string_view name : parse_numbered_names())
      parse_variable(linkage, space, storage, name);
  } while (lexer_.accept(','));
  lexer_.expect(';');
}

void Parser::parse_variable(Linkage linkage, ir::Space space, const Storage& storage,
                            std::string_view name) {
  std::vector<uint64_t> dimensions = parse_dimensions();
  const uint32_t index = declare_symbol({.name = name,
                                         .linkage = linkage,
                                         .line = lexer_.peek().line,
                                         .is_defined = linkage != Linkage::Extern,
                                         .space = space,
                                         .managed = storage.managed,
                                         .is_opaque = storage.is_opaque,
                                         .size = size_of(storage, dimensions),
                                         .alignment = storage.alignment,
                                         .element_size = storage.element_size()});
  if (!lexer_.accept('=')) {
    if (linkage != Linkage::Extern && module_.symbols[index].size == 0)
      lexer_.fail(fmt::format("'{}' needs a length, or .extern", name));
    return;
  }
  if (space == ir::Space::Shared || linkage == Linkage::Extern) {
    lexer_.fail(fmt::format("'{}' cannot have an initial value", name));
  }
  if (storage.is_opaque) return skip_group('{', '}');

  Symbol& symbol = module_.symbols[index];
  if (storage.vector_size != 1) dimensions.push_back(storage.vector_size);
  const uint64_t end = parse_initialiser(symbol, storage.type, dimensions, 0);
  symbol.size = std::max(symbol.size, size_of({}, {&end, 1}));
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
  if (at_address()) {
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
  if (module_.symbols[address.symbol].space == ir::Space::Shared) {
    lexer_.fail("The address of a .shared variable cannot be an initial value");
  }
  symbol.addresses.push_back(address);
}

}  // namespace softwarp::ptx
