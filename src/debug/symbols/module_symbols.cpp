#include "debug/symbols/module_symbols.h"

#include <algorithm>
#include <filesystem>

#include "debug/symbols/dwarf.h"
#include "debug/symbols/sections.h"
#include "ptx/parse/lexer.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

using ptx::kNone;

bool falls_through(const ptx::Instruction& instruction) {
  const auto is = [&](std::string_view name) { return ptx::is_form_of(instruction.opcode, name); };
  return instruction.guard != kNone || !(is("bra") || is("brx") || is("ret") || is("exit"));
}

void find_jumps(FunctionSymbols& function) {
  const ptx::Function& code = *function.code;
  for (uint32_t position = 0; position < code.code.size(); ++position)
    for (const ptx::Operand& operand : code.code[position].operands) {
      if (!operand.is(ptx::OperandKind::Label)) continue;
      const ptx::Label& label = code.labels[operand.index];
      if (label.kind == ptx::LabelKind::Code) function.jumps.emplace(label.position, position);
      if (label.kind != ptx::LabelKind::BranchTargets) continue;
      for (const uint32_t target : label.targets)
        function.jumps.emplace(code.labels[target].position, position);
    }
}

// Compilers open a function with one or two .loc of its first line, and fetch the parameters.
uint32_t find_body(const ptx::Function& code) {
  const auto is_prologue = [&](const ptx::Instruction& instruction) {
    return instruction.location < 2 &&
           code.locations[instruction.location].line == code.locations[0].line;
  };
  const size_t body = std::ranges::find_if_not(code.code, is_prologue) - code.code.begin();
  return body < code.code.size() ? body : 0;
}

// The names that .loc gives to inlined functions, by their lines.
std::map<Line, std::string> inlined_names(std::string_view text, const Sections& sections) {
  std::map<Line, std::string> names;
  if (!contains(text, "function_name")) return names;
  Line line;
  for (ptx::Lexer lexer(text, "", ptx::line_end_of(text)); !lexer.at(ptx::TokenKind::End);) {
    if (lexer.accept(".loc")) {
      line.file = lexer.next().bits;
      line.number = lexer.next().bits;
    } else if (lexer.accept("function_name")) {
      const std::string_view label = lexer.next().text;
      names[line] =
          display_name(sections.string_at(label, lexer.accept('+') ? lexer.next().bits : 0));
    } else {
      lexer.next();
    }
  }
  return names;
}

// With -lineinfo there is no more than the chain of calls in each .loc.
void add_scopes_from_lines(FunctionSymbols& function, const std::map<Line, std::string>& names) {
  const std::vector<ptx::Location>& locations = function.code->locations;
  std::vector<uint32_t> scope_of(locations.size());
  std::map<std::tuple<uint32_t, Line, std::string>, uint32_t> known;
  for (size_t at = 0; at < locations.size(); ++at) {
    const uint32_t caller = locations[at].inlined_at;
    if (caller == kNone) continue;
    const Line call{locations[caller].file, locations[caller].line};
    const auto found = names.find({locations[at].file, locations[at].line});
    const std::string name = found != names.end() && !found->second.empty() ? found->second : "??";
    const auto [entry, is_new] =
        known.try_emplace({scope_of[caller], call, name}, function.scopes.size());
    if (is_new) function.scopes.push_back({scope_of[caller], entry->second, name, call});
    scope_of[at] = entry->second;
  }
  for (size_t position = 0; position < function.code->code.size(); ++position)
    if (const uint32_t location = function.code->code[position].location; location != kNone)
      function.scope_at[position] = scope_of[location];
}

// nvcc says that a kernel's parameter is where the launch has it, but each thread works with the
// register into which the prologue loads it. That one can be changed.
Location own_copy(const FunctionSymbols& function, const Variable& variable) {
  const Location& given = variable.location;
  const ptx::Function& code = *function.code;
  if (!variable.is_parameter || !variable.type->is_scalar() || given.kind != Location::AtSymbol)
    return given;
  for (const ptx::Instruction& instruction : std::span(code.code).first(function.body)) {
    if (!instruction.opcode.starts_with("ld.param")) continue;
    const ptx::Operand &to = instruction.operands[0], &from = instruction.operands[1].elements()[0];
    if (to.is(ptx::OperandKind::Register) && from.is(ptx::OperandKind::Local) &&
        code.locals[from.index].name == given.name && !code.locals[from.index].is_array)
      return {Location::InRegister, std::string(code.register_names[to.index])};
  }
  return given;
}

// The last place at which `mark` stands outside all brackets.
size_t last_outer(std::string_view text, char mark) {
  int depth = 0;
  size_t found = std::string_view::npos;
  for (size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text.substr(at).starts_with("operator") &&
        (at == 0 || text[at - 1] == ':' || text[at - 1] == ' ')) {
      const size_t parameters = text.find('(', at + std::size("operator"));
      return mark == '(' ? parameters : found;
    }
    if (depth == 0 && text[at] == mark) found = at;
    depth += contains("(<{", {&text[at], 1}) - contains(")>}", {&text[at], 1});
  }
  return found;
}

}  // namespace

std::string display_name(const std::string& symbol) {
  std::string name = demangled(symbol);
  if (name == symbol) return name;
  name.erase(std::min(last_outer(name, '('), name.size()));
  name.erase(0, last_outer(name, ' ') + 1);
  // nvcc puts what has internal linkage into a namespace of its own.
  if (name.starts_with("_INTERNAL_")) name.erase(0, name.find("::") + 2);
  return name;
}

bool names_function(std::string_view wanted, const std::string& display_name) {
  const auto squeezed = [](std::string_view text) {
    std::string result(text);
    std::erase(result, ' ');
    return result;
  };
  const std::string want = squeezed(wanted.substr(0, last_outer(wanted, '(')));
  const auto ends_with_it = [&](const std::string& name) {
    return name == want || name.ends_with("::" + want);
  };
  std::string plain;
  int depth = 0;
  for (const char letter : display_name) {
    depth += letter == '<';
    if (depth == 0) plain += letter;
    depth -= letter == '>';
  }
  return ends_with_it(squeezed(display_name)) || ends_with_it(squeezed(plain));
}

bool names_file(const std::string& wanted, const std::string& path) {
  const std::string normal = std::filesystem::path(wanted).lexically_normal();
  std::error_code ignored;
  return path == normal || path.ends_with("/" + normal) ||
         std::filesystem::equivalent(wanted, path, ignored);
}

Line FunctionSymbols::line_at(uint32_t position) const {
  if (position >= code->code.size() || code->code[position].location == kNone) return {};
  const ptx::Location& location = code->locations[code->code[position].location];
  return {location.file, location.line};
}

// nvcc lists where a variable moves to in the order of the text, whichever way the threads go. So
// the start of a range is taken as an assignment, and those that reach the position are looked for.
Location FunctionSymbols::locate(const Variable& variable, uint32_t position) const {
  if (variable.ranges.empty())
    return position >= body ? own_copy(*this, variable) : variable.location;
  std::map<uint32_t, const Location*> starts;
  const Location* listed = nullptr;
  for (const Variable::Range& range : variable.ranges) {
    starts[range.begin] = &range.location;
    if (range.begin <= position && position < range.end) listed = &range.location;
  }
  const Location* found = nullptr;
  std::vector<bool> is_seen(code->code.size() + 1);
  for (std::vector<uint32_t> open{position}; !open.empty();) {
    const uint32_t at = open.back();
    open.pop_back();
    if (is_seen[at]) continue;
    is_seen[at] = true;
    if (const auto start = starts.find(at); start != starts.end()) {
      if (found != nullptr && *found != *start->second) return listed ? *listed : Location();
      found = start->second;
      continue;
    }
    if (at > 0 && falls_through(code->code[at - 1])) open.push_back(at - 1);
    for (auto [jump, end] = jumps.equal_range(at); jump != end; ++jump)
      open.push_back(jump->second);
  }
  return found != nullptr ? *found : Location();
}

uint32_t FunctionSymbols::find_register(std::string_view name) const {
  const auto found = std::ranges::find(code->register_names, name);
  return found != code->register_names.end() ? found - code->register_names.begin() : kNone;
}

ModuleSymbols::ModuleSymbols(const ptx::Module& module, Types& types) {
  ptx::TextReader reader;
  text = reader.read(module.text, 0, module.text.size);
  for (const auto& [number, path] : module.files)
    paths[number] = std::filesystem::path(path).lexically_normal();
  std::vector<FunctionSymbols*> numbered;
  for (const ptx::Symbol& symbol : module.symbols) {
    if (!symbol.is_function || !symbol.is_defined || symbol.alias_of != kNone) continue;
    const ptx::Outline& outline = module.functions[symbol.function];
    FunctionSymbols& function = *numbered.emplace_back(&functions[&outline]);
    function.code = ptx::parse_function(module, outline, reader);
    function.symbol = symbol.name;
    function.scopes.push_back({.name = display_name(symbol.name)});
    function.scope_at.resize(function.code->code.size() + 1);
    function.body = find_body(*function.code);
    find_jumps(function);
  }
  const Sections sections(text, numbered);
  read_dwarf(sections, numbered, *this, types);
  for (FunctionSymbols* function : numbered) {
    if (has_variables || function->scopes.size() > 1) continue;
    const ptx::Place place = function->code->place;
    add_scopes_from_lines(
        *function,
        inlined_names(std::string_view(text).substr(place.offset, place.size), sections));
  }
}

const Variable* FunctionSymbols::find_variable(uint32_t scope, const std::string& name) const {
  for (;; scope = scopes[scope].parent) {
    const std::vector<Variable>& variables = scopes[scope].variables;
    if (const auto found = std::ranges::find(variables, name, &Variable::name);
        found != variables.end())
      return &*found;
    if (scopes[scope].function == scope) return nullptr;
  }
}

const std::string& ModuleSymbols::path_of(uint32_t file) const {
  static const std::string none;
  const auto found = paths.find(file);
  return found != paths.end() ? found->second : none;
}

}  // namespace softwarp::debug
