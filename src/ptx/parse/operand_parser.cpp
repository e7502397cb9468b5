// The operands of instructions.
#include <fmt/core.h>

#include <utility>

#include "ptx/limits.h"
#include "ptx/parse/expression.h"
#include "ptx/parse/parser.h"
#include "ptx/special_registers.h"

namespace softwarp::ptx {
namespace {

std::optional<uint32_t> component_of(std::string_view suffix) {
  constexpr std::string_view kComponents = "xyzwrgba";
  const size_t position = suffix.size() == 1 ? kComponents.find(suffix[0]) : std::string_view::npos;
  if (position == std::string_view::npos) return std::nullopt;
  return position % 4;
}

bool is_selector(std::string_view suffix) {
  return suffix.size() >= 2 && suffix.size() <= 5 && (suffix[0] == 'b' || suffix[0] == 'h') &&
         suffix.find_first_not_of("01234567", 1) == std::string_view::npos;
}

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

}  // namespace

// Moves the pending operands from `first` on to their final place.
std::span<const Operand> Parser::store_operands(size_t first) {
  if (pending_.size() - first > kMaxOperands) {
    lexer_.fail(fmt::format("A list may have at most {} operands", kMaxOperands));
  }
  const std::span<Operand> stored = module_.operands.add(std::span(pending_).subspan(first));
  pending_.resize(first);
  for (Operand& operand : stored) {
    if (operand.is(OperandKind::Label)) label_operands_.push_back(&operand);
  }
  return stored;
}

Operand Parser::group(OperandKind kind, size_t first) {
  const std::span<const Operand> elements = store_operands(first);
  return {.kind = kind, .count = static_cast<uint32_t>(elements.size()), .first = elements.data()};
}

std::span<const Operand> Parser::parse_operands(char close) {
  const NestingGuard guard(lexer_, depth_);
  const size_t first = pending_.size();
  if (!lexer_.at(close)) {
    do {
      const Operand operand = parse_operand();
      pending_.push_back(operand);
    } while (lexer_.accept(','));
  }
  lexer_.expect(close);
  return store_operands(first);
}

Operand Parser::parse_operand() {
  const Operand left = parse_term();
  if (!lexer_.accept('|')) return left;
  const Operand right = parse_term();
  pending_.insert(pending_.end(), {left, right});
  return group(OperandKind::Pair, pending_.size() - 2);
}

Operand Parser::parse_term() {
  const auto at_name = [](const Lexer& lexer) {
    return lexer.at(TokenKind::Word) && !lexer.at("WARP_SZ");
  };
  if (at_name(lexer_)) return parse_displacement(parse_named(lexer_.peek().text));
  if (lexer_.accept('[')) return parse_address();
  if (lexer_.at('{') || (in_call_ && depth_ == 1 && lexer_.at('('))) {
    const bool is_vector = lexer_.next().text == "{";
    const std::span<const Operand> elements = parse_operands(is_vector ? '}' : ')');
    return {.kind = is_vector ? OperandKind::Vector : OperandKind::List,
            .count = static_cast<uint32_t>(elements.size()),
            .first = elements.data()};
  }
  if ((lexer_.at('!') || lexer_.at('-')) && lexer_.name_follows()) {
    const bool inverted = lexer_.next().text == "!";
    if (!at_name(lexer_)) {
      const int64_t value = parse_integer(lexer_);
      return {.kind = OperandKind::Integer,
              .value = inverted ? int64_t{value == 0} : wrapping_add(~value, 1)};
    }
    Operand operand = parse_named(lexer_.peek().text);
    (inverted ? operand.inverted : operand.minus) = true;
    return operand;
  }
  return parse_constant(lexer_);
}

// After the bracket. The first element's displacement becomes the address's own.
Operand Parser::parse_address() {
  const NestingGuard guard(lexer_, depth_);
  const size_t first = pending_.size();
  Operand base = parse_term();
  const int64_t offset = base.is(OperandKind::Special) ? 0 : std::exchange(base.value, 0);
  pending_.push_back(base);
  while (lexer_.accept(',')) {
    const Operand operand = parse_term();
    pending_.push_back(operand);
  }
  lexer_.expect(']');
  Operand address = group(OperandKind::Address, first);
  address.value = offset;
  return address;
}

// name+4, or the element name[1].
Operand Parser::parse_displacement(Operand variable) {
  const bool is_variable = variable.is(OperandKind::Local) || variable.is(OperandKind::Global);
  if (is_variable && lexer_.accept('[')) {
    const uint64_t stride = variable.is(OperandKind::Local)
                                ? function_->locals[variable.index].element_size
                                : module_.symbols[variable.index].element_size;
    variable.value = static_cast<int64_t>(stride * parse_integer(lexer_));
    lexer_.expect(']');
  }
  if ((is_variable || variable.is(OperandKind::Register)) && (lexer_.at('+') || lexer_.at('-'))) {
    variable.value = wrapping_add(variable.value, parse_integer(lexer_));
  }
  return variable;
}

Operand Parser::parse_named(std::string_view word) {
  const size_t dot = word.find('.');
  const std::string_view name = word.substr(0, dot);
  const std::string_view suffix = dot == std::string_view::npos ? "" : word.substr(dot + 1);
  Operand operand;
  if (const std::optional<Meaning> meaning = names_.find(name, *function_)) {
    operand = select_part(*meaning, suffix);
  } else if (const std::optional<Operand> special = special_register(name, suffix)) {
    operand = *special;
  } else if (word != "_") {
    operand = {.kind = OperandKind::Label, .index = names_.label(word, *function_)};
  }
  lexer_.next();
  return operand;
}

Operand Parser::select_part(const Meaning& meaning, std::string_view suffix) {
  Operand operand = meaning.operand;
  if (meaning.vector_size == 1) {
    if (suffix.empty()) return operand;
    if (operand.is(OperandKind::Register) && is_selector(suffix)) {
      suffix.copy(operand.selector_text, suffix.size());
      return operand;
    }
  } else if (suffix.empty()) {
    for (uint32_t i = 0; i < meaning.vector_size; ++i, ++operand.index) pending_.push_back(operand);
    return group(OperandKind::Vector, pending_.size() - meaning.vector_size);
  } else if (const auto component = component_of(suffix);
             component && *component < meaning.vector_size) {
    operand.index += *component;
    return operand;
  }
  lexer_.fail(fmt::format("'{}' has no such part", lexer_.peek().text));
}

// `value` is the component or the number.
std::optional<Operand> Parser::special_register(std::string_view name, std::string_view suffix) {
  const std::optional<SpecialName> special =
      name[0] == '%' ? find_special_register(name) : std::nullopt;
  if (!special) return std::nullopt;
  Operand operand{.kind = OperandKind::Special,
                  .index = static_cast<uint32_t>(special->which),
                  .value = special->number};
  const bool is_vector = kSpecialRegisters[operand.index].is_vector;
  if (suffix.empty() && !is_vector) return operand;
  if (suffix.empty()) {
    for (; operand.value < 4; ++operand.value) pending_.push_back(operand);
    return group(OperandKind::Vector, pending_.size() - 4);
  }
  const std::optional<uint32_t> component = component_of(suffix);
  if (!is_vector || !component) lexer_.fail(fmt::format("'{}' has no part '{}'", name, suffix));
  operand.value = *component;
  return operand;
}

}  // namespace softwarp::ptx
