// The heads of functions: their parameters and directives.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/limits.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

// Before PTX ISA 8.1 and sm_70.
constexpr uint32_t kOldParameterBytes = 4352;

std::array<uint32_t, 3> parse_shape(Lexer& lexer) {
  std::array<uint32_t, 3> shape{1, 1, 1};
  for (size_t axis = 0; axis < shape.size() && (axis == 0 || lexer.accept(',')); ++axis) {
    shape[axis] = lexer.expect_count("a count");
    if (shape[axis] == 0) lexer.fail("A dimension must be at least 1");
  }
  return shape;
}

auto describe(const Formal& formal) {
  return std::tuple(formal.operand.kind, formal.size, formal.type, formal.is_array);
}

bool are_alike(const std::vector<Formal>& some, const std::vector<Formal>& others) {
  return std::ranges::equal(some, others, {}, describe, describe);
}

}  // namespace

std::unique_ptr<const Function> parse_function(const Module& module, const Outline& outline,
                                               TextReader& reader) {
  auto function = std::make_unique<Function>();
  const Place place = outline.place;
  const std::string& text =
      function->texts.emplace_front(reader.read(module.text, place.offset, place.size));
  Module scratch{.name = module.name, .is_assembled = true, .header = module.header};
  Parser(scratch, Lexer(text, module.name, module.line_end, place.line))
      .parse_again(module, outline, *function);
  return function;
}

void Parser::parse_again(const Module& whole, const Outline& outline, Function& function) {
  whole_ = &whole;
  first_symbol_ = outline.place.earlier_symbols;
  names_.inherit(whole, first_symbol_);
  parse_function(function, parse_linkage(), outline.place);
  static_cast<Outline&>(function) = outline;
}

Place Parser::here() const {
  return {.offset = lexer_.offset(),
          .line = lexer_.peek().line,
          .earlier_symbols = static_cast<uint32_t>(first_symbol_ + module_.symbols.size())};
}

std::vector<Formal> Parser::parse_formals(Function& function, bool named) {
  std::vector<Formal> formals;
  if (!lexer_.accept('(')) return formals;
  while (!lexer_.accept(')')) {
    if (!formals.empty()) lexer_.expect(',');
    check(formals.empty() || formals.back().size != 0,
          "Only the last parameter may be of open length");
    const uint32_t most = function.is_kernel ? kMaxParameterBytes : kMaxOperands;
    if (formals.size() >= most) {
      lexer_.fail(fmt::format("A {} may have at most {} parameters",
                              function.is_kernel ? "kernel" : "function", most));
    }
    const bool in_register = !function.is_kernel && lexer_.accept(".reg");
    if (!in_register && !lexer_.accept(".param")) lexer_.fail_expecting("a parameter");
    Storage storage = parse_storage();
    check(function.is_kernel || (!storage.is_pointer && storage.opaque == Opaque::None),
          "Only a kernel's parameter can be a .ptr or a reference");
    if (lexer_.at(".align"))
      storage.alignment = std::max(parse_attributes().alignment, storage.alignment);
    const std::string_view name = lexer_.at("_") ? lexer_.next().text : expect_name();
    const Meaning meaning = in_register
                                ? add_registers(function, name, storage.type, storage.vector_size)
                                : Meaning{parse_local(function, ir::Space::Param, storage, name)};
    if (named && name != "_") declare(name, meaning);
    // A vector of registers is passed as its elements.
    Formal formal = describe_argument(function, meaning.operand);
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
    kernel.kernel_parameters.push_back({parameter.kernel_offset, parameter.size});
    size += parameter.size;
    if (size > kMaxParameterBytes) {
      lexer_.fail(
          fmt::format("A kernel may have at most {} bytes of parameters", kMaxParameterBytes));
    }
  }
  if (size > kOldParameterBytes) require("More than 4352 bytes of parameters", 70, 81);
}

void Parser::parse_kernel_directives(LaunchBounds& bounds) {
  const auto accept_since = [&](std::string_view directive, uint32_t sm, uint32_t version) {
    if (lexer_.at(directive)) require(directive, sm, version);
    return lexer_.accept(directive);
  };
  const auto expect_positive = [&] {
    check(lexer_.peek().bits != 0, "This count must be at least 1");
    return lexer_.expect_count("a count");
  };
  while (lexer_.at(TokenKind::Directive)) {
    check(!lexer_.at(".maxnctapersm") || module_.header.version < 21,
          "Write .minnctapersm for .maxnctapersm");
    if (lexer_.accept(".maxntid")) {
      bounds.max_threads = parse_shape(lexer_);
    } else if (lexer_.accept(".reqntid")) {
      bounds.required_threads = parse_shape(lexer_);
    } else if (accept_since(".reqnctapercluster", 90, 78)) {
      bounds.required_cluster = parse_shape(lexer_);
    } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnctapersm")) {
      bounds.min_blocks_per_sm = expect_positive();
    } else if (lexer_.accept(".maxnreg")) {
      bounds.max_registers = expect_positive();
    } else if (accept_since(".maxclusterrank", 90, 78)) {
      bounds.max_cluster_rank = lexer_.expect_count("a count");
    } else if (accept_since(".explicitcluster", 90, 78)) {
      bounds.explicit_cluster = true;
    } else if (accept_since(".blocksareclusters", 90, 90)) {
      bounds.blocks_are_clusters = true;
    } else if (!lexer_.at(".pragma") || !parse_annotation()) {
      break;
    }
  }
  const bool has_block = bounds.required_threads[0] != 0;
  const bool has_cluster = bounds.required_cluster[0] != 0;
  check(!has_block || bounds.max_threads[0] == 0, "A kernel takes .maxntid or .reqntid, not both");
  check(!has_cluster || bounds.max_cluster_rank == 0,
        "A kernel takes .maxclusterrank or .reqnctapercluster, not both");
  if (bounds.blocks_are_clusters && !(has_block && has_cluster))
    lexer_.fail(".blocksareclusters needs .reqntid and .reqnctapercluster");
}

void Parser::parse_function_directives(Function& function) {
  function.never_returns = lexer_.accept(".noreturn");
  if (function.never_returns) require(".noreturn", 30, 64);
  check(!function.never_returns || function.signature.results.empty(),
        "A .noreturn function has no results");
  while (lexer_.accept(".abi_preserve") || lexer_.accept(".abi_preserve_control")) {
    require(".abi_preserve", 80, 90);
    lexer_.expect_count("a count");
  }
}

void Parser::check_redeclaration(const Function& function, Linkage linkage) const {
  const Symbol& symbol = symbol_at(function.symbol);
  if (!module_.is_strict() || symbol.function == kNone) return;
  const Outline& earlier = module_.functions[symbol.function];
  if (symbol.is_defined && names_.depth() == 1)
    lexer_.fail(fmt::format("Duplicate definition of '{}'", symbol.name));
  const bool keeps_linkage = linkage == symbol.linkage || names_.depth() > 1 ||
                             (linkage == Linkage::Static && symbol.linkage != Linkage::Extern);
  if (!keeps_linkage || earlier.is_kernel != function.is_kernel ||
      earlier.never_returns != function.never_returns ||
      !are_alike(earlier.signature.results, function.signature.results) ||
      !are_alike(earlier.signature.parameters, function.signature.parameters)) {
    lexer_.fail(
        fmt::format("'{}' differs from its declaration on line {}", symbol.name, symbol.line));
  }
}

// Leaves the function's scope open, and gives the index of its outline.
uint32_t Parser::parse_head(Function& function, Linkage linkage) {
  function.is_kernel = lexer_.next().text == ".entry";
  check(linkage != Linkage::Common, "Only a variable can be .common");
  const uint32_t line = lexer_.peek().line;
  if (lexer_.accept(".attribute")) skip_group('(', ')');

  // The name belongs to the module's scope and the formals to the function's, so the results,
  // which come first, are read twice.
  const Lexer at_results = lexer_;
  if (!function.is_kernel && lexer_.at('(')) skip_group('(', ')');
  const std::string_view name = expect_name();
  function.symbol = declare_symbol(name, {.linkage = linkage, .line = line, .is_function = true});
  const Lexer at_parameters = lexer_;

  names_.open_scope();
  lexer_ = at_results;
  std::vector<Formal>& results = function.signature.results;
  if (!function.is_kernel) results = parse_formals(function, true);
  check(results.size() < 2 || function.locals.empty(), "Several results must be registers");
  lexer_ = at_parameters;
  function.signature.parameters = parse_formals(function, true);
  if (function.is_kernel) {
    lay_out_parameters(function);
    parse_kernel_directives(function.bounds);
  } else {
    parse_function_directives(function);
  }
  check_redeclaration(function, linkage);

  const auto index = static_cast<uint32_t>(module_.functions.size());
  module_.functions.push_back(static_cast<const Outline&>(function));
  if (function.symbol < first_symbol_) return index;
  Symbol& declared = module_.symbols[function.symbol - first_symbol_];
  if (lexer_.at('{')) {
    if (declared.is_defined) lexer_.fail(fmt::format("Duplicate definition of '{}'", name));
    if (linkage == Linkage::Extern) lexer_.fail("An .extern function cannot have a body");
    if (linkage != Linkage::Static || declared.linkage == Linkage::Extern)
      declared.linkage = linkage;
    declared.line = line;
    declared.is_defined = true;
  }
  if (lexer_.at('{') || declared.function == kNone) declared.function = index;
  return index;
}

void Parser::record(Function& function, uint32_t index, Place place) {
  function.place = place;
  function.place.size = lexer_.offset() - place.offset;
  module_.functions[index] = static_cast<const Outline&>(function);
}

// Inline assembly declares the functions that it calls where it stands.
void Parser::parse_inner_declaration(Place place) {
  Function declared;
  const uint32_t index = parse_head(declared, Linkage::Extern);
  names_.close_scope(declared);
  lexer_.expect(';');
  record(declared, index, place);
}

// At .entry or .func.
void Parser::parse_function(Function& function, Linkage linkage, Place place) {
  frame_bytes_ = 0;
  location_ = kNone;
  latest_locations_.clear();
  const uint32_t index = parse_head(function, linkage);
  function_ = &function;
  if (lexer_.at('{')) {
    parse_body();
  } else if (!lexer_.accept(';') && !lexer_.at(TokenKind::Directive) &&
             !lexer_.at(TokenKind::End)) {
    lexer_.fail_expecting("'{' or ';'");
  }
  names_.close_scope(function);
  resolve_labels();
  note_indirect_calls();
  function_ = nullptr;
  record(function, index, place);
}

}  // namespace softwarp::ptx
