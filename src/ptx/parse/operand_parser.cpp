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

bool is_element(const Operand& operand, const Function& function) {
  if (operand.is(OperandKind::Local)) {
    const LocalVariable& variable = function.locals[operand.index];
    if (variable.space != ir::Space::Param || variable.kernel_offset != kNone) return false;
  }
  return operand.count == 0 && operand.displacement == Displacement::None && !operand.minus &&
         !operand.is(OperandKind::Global) && !operand.is(OperandKind::Label);
}

bool is_plain(const Operand& operand) {
  return !operand.minus && !operand.inverted && !operand.is_component && operand.selector().empty();
}

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

}  // namespace

// The list's operands are the pending ones from `first` on.
void Parser::add_to_list(size_t first, const Operand& operand) {
  if (pending_.size() - first == kMaxOperands) {
    lexer_.fail(fmt::format("A list may have at most {} operands", kMaxOperands));
  }
  pending_.push_back(operand);
}

// Moves them to their final place.
std::span<const Operand> Parser::store_operands(size_t first) {
  const std::span<Operand> stored = function_->operands.add(std::span(pending_).subspan(first));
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
      check(close != '}' || is_element(operand, *function_),
            "Only registers and constants stand between braces");
      check(close != ')' || !operand.is(OperandKind::Vector) || operand.count != 1,
            "An argument takes no braces");
      // A call passes a vector as its elements.
      const bool is_spread = close == ')' && operand.is(OperandKind::Vector);
      for (const Operand& part : is_spread ? operand.elements() : std::span(&operand, 1))
        add_to_list(first, part);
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
  if (at_name(lexer_)) return parse_displacement(parse_named());
  if (lexer_.accept('[')) return parse_address();
  if (lexer_.at('{') || (depth_ == 1 && lexer_.at('(') && is_form_of(opcode_, "call"))) {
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
    Operand operand = parse_named();
    check(operand.is(OperandKind::Register), "Only a register can be negated");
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
  check(is_plain(base), "An address is a register or a variable, with or without an offset");
  const int64_t offset = base.is(OperandKind::Special) ? 0 : std::exchange(base.value, 0);
  pending_.push_back(base);
  while (lexer_.accept(',')) add_to_list(first, parse_term());
  lexer_.expect(']');
  lexer_.accept(".unified");
  Operand address = group(OperandKind::Address, first);
  address.value = offset;
  return address;
}

// After the bracket of name[1], name[r] or name[r + 1].
void Parser::parse_index(Operand& variable) {
  variable.displacement = Displacement::Index;
  const bool has_register = lexer_.at(TokenKind::Word) && !lexer_.at("WARP_SZ");
  if (has_register) {
    const Operand index = parse_named();
    if (!index.is(OperandKind::Register)) lexer_.fail("An index must be a register or a constant");
    check(!is_float(index.type), "An index must be an integer");
    variable.first = function_->operands.add({&index, 1}).data();
    variable.count = 1;
  }
  if (!has_register || lexer_.at('+') || lexer_.at('-')) {
    const uint64_t stride = variable.is(OperandKind::Local)
                                ? function_->locals[variable.index].element_size
                                : symbol_at(variable.index).element_size;
    variable.value = static_cast<int64_t>(stride * parse_integer(lexer_));
  }
  lexer_.expect(']');
}

Operand Parser::parse_displacement(Operand named) {
  const bool is_variable = named.is(OperandKind::Local) || named.is(OperandKind::Global);
  if (is_variable && lexer_.accept('[')) parse_index(named);
  if ((is_variable || named.is(OperandKind::Register)) && (lexer_.at('+') || lexer_.at('-'))) {
    check(named.selector().empty(), "A part of a register takes no offset");
    if (named.displacement == Displacement::None) named.displacement = Displacement::Offset;
    named.value = wrapping_add(named.value, parse_integer(lexer_));
  }
  return named;
}

Operand Parser::parse_named() {
  const std::string_view word = lexer_.peek().text;
  const std::string_view name = word.substr(0, word.find('.'));
  // A label may have the name of a variable.
  if (!is_form_of(opcode_, "bra")) {
    const auto take_suffix = [&] {
      lexer_.next();
      if (name != word) return word.substr(name.size() + 1);
      return lexer_.at(TokenKind::Directive) ? lexer_.next().text.substr(1) : std::string_view{};
    };
    if (const std::optional<Meaning> meaning = names_.find(name, *function_))
      return select_part(*meaning, name, take_suffix());
    if (const std::optional<SpecialName> special = find_special_register(name))
      return select_part(*special, name, take_suffix());
    if (lexer_.accept("_")) return {};
  }
  const Operand label{.kind = OperandKind::Label, .index = names_.label(word, *function_)};
  lexer_.next();
  return label;
}

Operand Parser::select_part(const Meaning& meaning, std::string_view name,
                            std::string_view suffix) {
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
    operand.is_component = true;
    return operand;
  }
  lexer_.fail(fmt::format("'{}' has no part '{}'", name, suffix));
}

// `value` is the component or the number.
Operand Parser::select_part(SpecialName special, std::string_view name, std::string_view suffix) {
  Operand operand{.kind = OperandKind::Special,
                  .index = static_cast<uint32_t>(special.which),
                  .value = special.number};
  const bool is_vector = kSpecialRegisters[operand.index].is_vector;
  if (suffix.empty() && !is_vector) return operand;
  if (suffix.empty()) {
    for (; operand.value < 4; ++operand.value) pending_.push_back(operand);
    return group(OperandKind::Vector, pending_.size() - 4);
  }
  const std::optional<uint32_t> component = component_of(suffix);
  if (!is_vector || !component) lexer_.fail(fmt::format("'{}' has no part '{}'", name, suffix));
  operand.value = *component;
  operand.is_component = true;
  return operand;
}

}  // namespace softwarp::ptx
