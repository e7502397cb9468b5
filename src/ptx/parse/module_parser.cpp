// Directives at the top of a module, and its symbols.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "ptx/limits.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

// Any backslash that starts none of \\, \" and \123 is part of a Windows path.
std::string unquote(std::string_view literal) {
  std::string text;
  for (std::string_view rest = literal.substr(1, literal.size() - 2); !rest.empty();) {
    const std::string_view digits = rest.substr(1, 3);
    uint8_t byte = 0;
    const auto [end, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 8);
    const bool is_octal = rest[0] == '\\' && error == std::errc{} && end - digits.data() == 3;
    if (rest.starts_with("\\\\") || rest.starts_with("\\\"")) rest.remove_prefix(1);
    text += is_octal ? static_cast<char>(byte) : rest[0];
    rest.remove_prefix(is_octal ? 4 : 1);
  }
  return text;
}

void require_ascii(const Module& module, std::string_view text) {
  if (text.starts_with(kByteOrderMark)) {
    module.refuse(1, "The text starts with a byte-order mark. Save it as ASCII, without one",
                  ErrorKind::NotPtx);
  }
  const auto* const other = std::ranges::find_if(text, [](char c) { return (c & 0x80) != 0; });
  if (other == text.end()) return;
  module.refuse(1 + std::count(text.begin(), other, module.line_end),
                "PTX must be ASCII, even in comments and strings, and this line is not");
}

}  // namespace

void parse_module(Module& module, std::string_view text, const Inspector& inspect) {
  module.line_end = line_end_of(text);
  const Lexer lexer = open_text(text, module.name);
  if (!module.is_assembled) require_ascii(module, text);
  Parser(module, lexer).parse_module(inspect);
}

Parser::Parser(Module& module, Lexer lexer)
    : module_(module), lexer_(std::move(lexer)), names_(lexer_) {}

void Parser::check(bool holds, std::string_view cause) const {
  if (!holds && module_.is_strict()) lexer_.fail(std::string(cause));
}

void Parser::require(std::string_view feature, uint32_t sm, uint32_t version) const {
  if (module_.header.sm < sm)
    lexer_.fail(fmt::format("{} needs .target sm_{} or later", feature, sm));
  if (module_.header.version < version) {
    lexer_.fail(
        fmt::format("{} needs .version {}.{} or later", feature, version / 10, version % 10));
  }
}

void Parser::parse_module(const Inspector& inspect) {
  module_.header = parse_header(lexer_);
  if (lexer_.accept(".address_size")) {
    require(".address_size", 0, 23);
    if (!lexer_.accept("64"))
      lexer_.fail("Only .address_size 64 is supported. Build for a 64-bit host");
  }
  while (!lexer_.at(TokenKind::End)) parse_top_level(inspect);
}

Linkage Parser::parse_linkage() {
  if (lexer_.accept(".extern")) return Linkage::Extern;
  if (lexer_.accept(".visible")) return Linkage::Visible;
  if (lexer_.accept(".weak")) return Linkage::Weak;
  if (!lexer_.accept(".common")) return Linkage::Static;
  require(".common", 20, 50);
  return Linkage::Common;
}

void Parser::parse_top_level(const Inspector& inspect) {
  if (lexer_.accept(".file")) return parse_file();
  if (lexer_.accept(".alias")) return parse_alias();
  if (parse_annotation()) return;
  const Place place = here();
  const Linkage linkage = parse_linkage();
  if (lexer_.at(".entry") || lexer_.at(".func")) {
    Function function;
    parse_function(function, linkage, place);
    if (!function.code.empty()) inspect(function);
    return;
  }
  const Storage early = parse_attributes();
  if (lexer_.accept(".global")) return parse_variables(linkage, ir::Space::Global, early);
  if (lexer_.accept(".const")) return parse_variables(linkage, ir::Space::Const, early);
  if (lexer_.accept(".shared")) return parse_variables(linkage, ir::Space::Shared, early);
  lexer_.fail_expecting("a declaration");
}

// Directives that may stand anywhere, and do not change what the code means.
bool Parser::parse_annotation() {
  if (lexer_.accept(".loc")) {
    parse_location();
  } else if (lexer_.accept(".pragma")) {
    do {
      lexer_.expect(TokenKind::String, "a string");
    } while (lexer_.accept(','));
    lexer_.expect(';');
  } else if (lexer_.accept(".section")) {
    parse_section();
  } else {
    return false;
  }
  return true;
}

// Labels, and lists of numbers and labels, for debuggers.
void Parser::parse_section() {
  if (!lexer_.accept(TokenKind::Word)) lexer_.expect(TokenKind::Directive, "a section's name");
  if (!module_.is_strict()) {
    while (lexer_.accept(TokenKind::Directive) || lexer_.accept(TokenKind::Word)) continue;
    return skip_group('{', '}');
  }
  lexer_.expect('{');
  while (!lexer_.accept('}')) {
    if (lexer_.accept(TokenKind::Word)) {
      lexer_.expect(':');
      continue;
    }
    if (!lexer_.accept(".b8") && !lexer_.accept(".b16") && !lexer_.accept(".b32") &&
        !lexer_.accept(".b64"))
      lexer_.fail_expecting("a label, data or '}'");
    do {
      lexer_.accept('-');
      if (!lexer_.accept(TokenKind::Word) && !lexer_.accept(TokenKind::Directive))
        lexer_.expect(TokenKind::Integer, "a number or a label");
    } while (lexer_.accept(',') || lexer_.accept('+') || lexer_.at('-'));
  }
}

void Parser::skip_group(char open, char close) {
  lexer_.expect(open);
  for (size_t depth = 1; depth > 0; lexer_.next()) {
    if (lexer_.at(TokenKind::End)) lexer_.expect(close);
    if (lexer_.at(open)) ++depth;
    if (lexer_.at(close)) --depth;
  }
}

void Parser::parse_file() {
  const uint32_t number = lexer_.expect_count("a file's number");
  std::string path = unquote(lexer_.expect(TokenKind::String, "a file's name").text);
  if (lexer_.at(TokenKind::String)) {  // that was its folder
    const std::string name = unquote(lexer_.next().text);
    path = name.starts_with('/') || path.empty() ? name : path + "/" + name;
  }
  while (lexer_.accept(',')) lexer_.expect(TokenKind::Integer, "a time or size");
  if (path.size() > kMaxPathLength)
    lexer_.fail(fmt::format("A file's path may have at most {} bytes", kMaxPathLength));
  check(!module_.files.contains(number), "Another .file has this number");
  module_.files[number] = std::move(path);
}

void Parser::parse_location() {
  const auto parse_place = [&] {
    std::array<uint32_t, 3> place{};
    for (uint32_t& number : place) number = lexer_.expect_count("a file, line and column");
    return place;
  };
  const auto add = [&](const std::array<uint32_t, 3>& place, uint32_t inlined_at) {
    if (function_ == nullptr) return kNone;
    function_->locations.push_back({place[0], place[1], inlined_at});
    return latest_locations_[place] = static_cast<uint32_t>(function_->locations.size() - 1);
  };
  const std::array<uint32_t, 3> place = parse_place();
  uint32_t inlined_at = kNone;
  while (lexer_.accept(',')) {
    if (lexer_.accept("inlined_at")) {
      const std::array<uint32_t, 3> call = parse_place();
      const auto known = latest_locations_.find(call);
      inlined_at = known != latest_locations_.end() ? known->second : add(call, kNone);
    } else if (lexer_.accept("function_name")) {
      if (!lexer_.accept(TokenKind::Directive)) lexer_.expect(TokenKind::Word, "a label");
      if (lexer_.accept('+')) lexer_.expect(TokenKind::Integer, "an offset");
    } else {
      lexer_.fail_expecting("function_name or inlined_at");
    }
  }
  location_ = add(place, inlined_at);
}

std::string_view Parser::expect_name() {
  if (lexer_.peek().text.find('.') != std::string_view::npos) lexer_.fail_expecting("a name");
  check(!lexer_.at("_") && !lexer_.at("WARP_SZ"), "This name is reserved");
  return lexer_.expect(TokenKind::Word, "a name").text;
}

// A name; or name<3>, which stands for name0, name1 and name2.
std::vector<std::string_view> Parser::parse_numbered_names() {
  const std::string_view prefix = expect_name();
  if (!lexer_.accept('<')) return {prefix};
  const uint32_t count = lexer_.expect_count("a count");
  numbered_name_bytes_ += count * (prefix.size() + std::to_string(count).size());
  if (numbered_name_bytes_ > kMaxNumberedNameBytes) {
    lexer_.fail(
        fmt::format("Variables and labels written as name<N> may have at most {} MiB of "
                    "names in a module",
                    kMaxNumberedNameBytes >> 20));
  }
  lexer_.expect('>');
  std::forward_list<std::string>& texts = function_ != nullptr ? function_->texts : numbered_names_;
  std::vector<std::string_view> names;
  for (uint32_t number = 0; number < count; ++number)
    names.emplace_back(texts.emplace_front(fmt::format("{}{}", prefix, number)));
  return names;
}

uint32_t Parser::expect_symbol() {
  if (!lexer_.at(TokenKind::Word)) lexer_.fail_expecting("a name");
  const std::optional<uint32_t> symbol = names_.find_symbol(lexer_.peek().text);
  if (!symbol) lexer_.fail(fmt::format("Unknown symbol '{}'", lexer_.peek().text));
  lexer_.next();
  return *symbol;
}

void Parser::parse_alias() {
  require(".alias", 30, 63);
  Symbol& alias = module_.symbols[expect_symbol()];
  lexer_.expect(',');
  const uint32_t original = expect_symbol();
  if (!alias.is_function || alias.is_defined || !module_.symbols[original].is_function ||
      module_.symbols[original].alias_of != kNone || &alias == &module_.symbols[original]) {
    lexer_.fail(".alias needs a function without a body, and then one with a body");
  }
  alias.alias_of = original;
  alias.is_defined = true;
  lexer_.expect(';');
}

void Parser::declare(std::string_view name, const Meaning& meaning) {
  if (module_.is_strict() && names_.is_taken(name))
    lexer_.fail(fmt::format("Duplicate definition of '{}'", name));
  names_.declare(name, meaning);
}

const Symbol& Parser::symbol_at(uint32_t index) const {
  return index < first_symbol_ ? whole_->symbols[index] : module_.symbols[index - first_symbol_];
}

// A function, or a name at the top of a module, may be declared many times, and defined once.
uint32_t Parser::declare_symbol(std::string_view name, Symbol symbol) {
  symbol.name = name;
  symbol.is_inner = names_.depth() != 0;
  const std::optional<uint32_t> earlier =
      !symbol.is_inner || symbol.is_function ? names_.find_symbol(name) : std::nullopt;
  if (!earlier) {
    const uint32_t index = here().earlier_symbols;
    declare(name, {{.kind = OperandKind::Global, .index = index}});
    module_.symbols.push_back(std::move(symbol));
    return index;
  }
  const Symbol& known = symbol_at(*earlier);
  if (known.is_function != symbol.is_function || (known.is_defined && symbol.is_defined))
    lexer_.fail(fmt::format("Duplicate definition of '{}'", name));
  if (symbol.is_function) return *earlier;
  const bool is_alike = known.type == symbol.type && symbol.linkage != Linkage::Static &&
                        (known.size == symbol.size || known.size == 0 || symbol.size == 0);
  check(is_alike, fmt::format("'{}' differs from its declaration on line {}", name, known.line));
  if (symbol.is_defined) module_.symbols[*earlier] = std::move(symbol);
  return *earlier;
}

}  // namespace softwarp::ptx
