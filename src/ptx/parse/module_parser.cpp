// Directives at the top of a module, and the heads of functions.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "ptx/limits.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

// The word after any of `names` in a command line, whether a space or '=' stands between.
std::string_view option_value(std::string_view options,
                              std::initializer_list<std::string_view> names) {
  constexpr std::string_view kSeparators = " =\t\n";
  std::string_view value;
  bool follows_name = false;
  for (size_t start = 0;
       (start = options.find_first_not_of(kSeparators, start)) < options.size();) {
    std::string_view word =
        options.substr(start, options.find_first_of(kSeparators, start) - start);
    start += word.size();
    if (follows_name) value = word;
    while (word.starts_with('-')) word.remove_prefix(1);
    follows_name = std::ranges::count(names, word) != 0;
  }
  return value;
}

void apply_options(Module& module) {
  const std::string_view options = module.source.options;
  const std::string_view fmad = option_value(options, {"fmad"});
  const bool is_optimised = option_value(options, {"O", "opt-level"}) != "0" &&
                            options.find("-O0") == std::string_view::npos;
  module.may_contract = is_optimised && fmad != "false" && fmad != "0";
  const std::string_view limit = option_value(options, {"maxrregcount"});
  std::from_chars(limit.data(), limit.data() + limit.size(), module.max_registers);
}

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

std::array<uint32_t, 3> parse_shape(Lexer& lexer) {
  std::array<uint32_t, 3> shape{1, 1, 1};
  for (size_t axis = 0; axis < shape.size() && (axis == 0 || lexer.accept(',')); ++axis) {
    shape[axis] = lexer.expect_count("a count");
    if (shape[axis] == 0) lexer.fail("A dimension must be at least 1");
  }
  return shape;
}

}  // namespace

std::unique_ptr<Module> parse(Source source) {
  auto module = std::make_unique<Module>();
  module->source = std::move(source);
  if (module->source.text.size() > kMaxTextBytes) {
    module->refuse(0, fmt::format("A module may have at most {} MiB of text", kMaxTextBytes >> 20));
  }
  apply_options(*module);
  Parser(*module).parse_module();
  return module;
}

Parser::Parser(Module& module)
    : module_(module), lexer_(open_text(module.source.text, module.source.name)), names_(lexer_) {}

void Parser::parse_module() {
  module_.header = parse_header(lexer_);
  while (!lexer_.at(TokenKind::End)) parse_top_level();
}

void Parser::parse_top_level() {
  if (parse_annotation() || lexer_.accept(';')) return;
  if (lexer_.accept(".alias")) return parse_alias();
  if (lexer_.accept(".address_size")) {
    if (!lexer_.at("64"))
      lexer_.fail("Only .address_size 64 is supported. Build for a 64-bit host");
    lexer_.next();
    return;
  }
  Linkage linkage = Linkage::Static;
  if (lexer_.accept(".extern")) {
    linkage = Linkage::Extern;
  } else if (lexer_.accept(".visible")) {
    linkage = Linkage::Visible;
  } else if (lexer_.accept(".weak")) {
    linkage = Linkage::Weak;
  } else if (lexer_.accept(".common")) {
    linkage = Linkage::Common;
  }
  if (lexer_.accept(".entry")) return parse_function(linkage, true);
  if (lexer_.accept(".func")) return parse_function(linkage, false);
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
  } else if (lexer_.accept(".file")) {
    parse_file();
  } else if (lexer_.accept(".pragma")) {
    do {
      lexer_.expect(TokenKind::String, "a string");
    } while (lexer_.accept(','));
    lexer_.expect(';');
  } else if (lexer_.accept(".section")) {
    while (lexer_.accept(TokenKind::Directive) || lexer_.accept(TokenKind::Word)) continue;
    skip_group('{', '}');
  } else {
    return false;
  }
  return true;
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
  module_.files[number] = std::move(path);
}

void Parser::parse_location() {
  const auto parse_place = [&] {
    std::array<uint32_t, 3> place{};
    for (uint32_t& number : place) number = lexer_.expect_count("a file, line and column");
    return place;
  };
  const auto add = [&](const std::array<uint32_t, 3>& place, uint32_t inlined_at) {
    module_.locations.push_back({place[0], place[1], inlined_at});
    return latest_locations_[place] = static_cast<uint32_t>(module_.locations.size() - 1);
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
  std::vector<std::string_view> names;
  for (uint32_t number = 0; number < count; ++number)
    names.emplace_back(module_.made_names.emplace_back(fmt::format("{}{}", prefix, number)));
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

// A function, or a name at the top of a module, may be declared many times, and defined once.
uint32_t Parser::declare_symbol(Symbol symbol) {
  const std::optional<uint32_t> earlier =
      names_.depth() == 0 || symbol.is_function ? names_.find_symbol(symbol.name) : std::nullopt;
  if (!earlier) {
    const auto index = static_cast<uint32_t>(module_.symbols.size());
    names_.declare(symbol.name, {{.kind = OperandKind::Global, .index = index}});
    module_.symbols.push_back(std::move(symbol));
    return index;
  }
  Symbol& known = module_.symbols[*earlier];
  if (known.is_function != symbol.is_function || known.space != symbol.space ||
      (known.is_defined && symbol.is_defined)) {
    lexer_.fail(fmt::format("Duplicate definition of '{}'", symbol.name));
  }
  if (symbol.is_defined) known = std::move(symbol);
  return *earlier;
}

std::vector<Formal> Parser::parse_formals(Function& function, bool named) {
  std::vector<Formal> formals;
  if (!lexer_.accept('(')) return formals;
  while (!lexer_.accept(')')) {
    if (!formals.empty()) lexer_.expect(',');
    const uint32_t most = function.is_kernel ? kMaxParameterBytes : kMaxOperands;
    if (formals.size() >= most) {
      lexer_.fail(fmt::format("A {} may have at most {} parameters",
                              function.is_kernel ? "kernel" : "function", most));
    }
    const bool in_register = !function.is_kernel && lexer_.accept(".reg");
    if (!in_register && !lexer_.accept(".param")) lexer_.fail_expecting("a parameter");
    const Storage storage = parse_storage();
    const std::string_view name = expect_name();
    const Meaning meaning = in_register
                                ? add_registers(function, storage.type, storage.vector_size)
                                : Meaning{parse_local(function, ir::Space::Param, storage, name)};
    if (named && name != "_") names_.declare(name, meaning);
    // A vector of registers is passed as its elements.
    Formal formal{meaning.operand,
                  in_register ? bytes_of(storage.type) : function.locals.back().size};
    for (uint32_t i = 0; i < meaning.vector_size; ++i, ++formal.operand.index)
      formals.push_back(formal);
  }
  return formals;
}

void Parser::lay_out_parameters(Function& kernel) {
  uint64_t size = 0;
  for (const Formal& formal : kernel.signature.parameters) {
    LocalVariable& parameter = kernel.locals[formal.operand.index];
    if (parameter.size == 0) lexer_.fail(fmt::format("'{}' needs a length", parameter.name));
    size = align_up(size, parameter.alignment);
    parameter.kernel_offset = static_cast<uint32_t>(size);
    size += parameter.size;
    if (size > kMaxParameterBytes) {
      lexer_.fail(
          fmt::format("A kernel may have at most {} bytes of parameters", kMaxParameterBytes));
    }
  }
  kernel.parameter_size = static_cast<uint32_t>(size);
}

void Parser::parse_function_directives(Function& function) {
  LaunchBounds& bounds = function.bounds;
  const auto accept_for_clusters = [&](std::string_view directive) {
    if (lexer_.at(directive) && module_.header.sm < 90) {
      lexer_.fail(fmt::format("{} needs .target sm_90 or later", directive));
    }
    return lexer_.accept(directive);
  };
  while (lexer_.at(TokenKind::Directive)) {
    if (lexer_.accept(".maxntid")) {
      bounds.max_threads = parse_shape(lexer_);
    } else if (lexer_.accept(".reqntid")) {
      bounds.required_threads = parse_shape(lexer_);
    } else if (accept_for_clusters(".reqnctapercluster")) {
      bounds.required_cluster = parse_shape(lexer_);
    } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnctapersm")) {
      bounds.min_blocks_per_sm = lexer_.expect_count("a count");
    } else if (lexer_.accept(".maxnreg")) {
      bounds.max_registers = lexer_.expect_count("a count");
    } else if (accept_for_clusters(".maxclusterrank")) {
      bounds.max_cluster_rank = lexer_.expect_count("a count");
    } else if (accept_for_clusters(".explicitcluster")) {
      bounds.explicit_cluster = true;
    } else if (accept_for_clusters(".blocksareclusters")) {
      bounds.blocks_are_clusters = true;
    } else if (lexer_.accept(".abi_preserve") || lexer_.accept(".abi_preserve_control")) {
      lexer_.expect_count("a count");
    } else if (!lexer_.accept(".noreturn") && !parse_annotation()) {
      lexer_.fail_expecting("'{' or ';'");
    }
  }
}

// Leaves the function's scope open.
Function Parser::parse_function_head(Linkage linkage, bool is_kernel) {
  Function function{.is_kernel = is_kernel};
  Symbol symbol{.linkage = linkage, .line = lexer_.peek().line, .is_function = true};
  if (lexer_.accept(".attribute")) skip_group('(', ')');

  // The name belongs to the module's scope and the formals to the function's, so the results,
  // which come first, are read twice.
  const Lexer at_results = lexer_;
  if (!is_kernel && lexer_.at('(')) skip_group('(', ')');
  symbol.name = expect_name();
  function.symbol = declare_symbol(symbol);
  const Lexer at_parameters = lexer_;

  names_.open_scope();
  lexer_ = at_results;
  if (!is_kernel) function.signature.results = parse_formals(function, true);
  lexer_ = at_parameters;
  function.signature.parameters = parse_formals(function, true);
  if (is_kernel) lay_out_parameters(function);
  parse_function_directives(function);

  const bool has_body = lexer_.at('{');
  const auto index = static_cast<uint32_t>(module_.functions.size());
  Symbol& declared = module_.symbols[function.symbol];
  if (has_body) {
    if (declared.is_defined) lexer_.fail(fmt::format("Duplicate definition of '{}'", symbol.name));
    if (linkage == Linkage::Extern) lexer_.fail("An .extern function cannot have a body");
    declared = std::move(symbol);
    declared.is_defined = true;
  }
  if (has_body || declared.function == kNone) declared.function = index;
  return function;
}

// Inline assembly declares the functions that it calls where it stands.
void Parser::parse_inner_declaration() {
  const size_t outer = function_ - module_.functions.data();
  module_.functions.push_back(parse_function_head(Linkage::Extern, false));
  names_.close_scope(module_.functions.back());
  function_ = &module_.functions[outer];
  lexer_.expect(';');
}

void Parser::parse_function(Linkage linkage, bool is_kernel) {
  frame_bytes_ = 0;
  location_ = kNone;
  function_ = &module_.functions.emplace_back(parse_function_head(linkage, is_kernel));
  if (lexer_.at('{')) {
    parse_body();
  } else {
    lexer_.accept(';');
  }
  names_.close_scope(*function_);
  resolve_labels();
  function_ = nullptr;
}

}  // namespace softwarp::ptx
