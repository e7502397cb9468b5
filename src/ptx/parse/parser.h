// The parser. Its methods are in module_parser.cpp, head_parser.cpp, variable_parser.cpp,
// body_parser.cpp and operand_parser.cpp.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "ptx/function.h"
#include "ptx/parse/lexer.h"
#include "ptx/parse/names.h"
#include "ptx/special_registers.h"

namespace softwarp::ptx {

// Sees each function that has a body, after its last statement.
using Inspector = std::function<void(const Function&)>;

// Checks the syntax and the names, and fills in the index, but for its text. Throws Error.
void parse_module(Module& module, std::string_view text, const Inspector& inspect);

// Reads .version and .target.
Header parse_header(Lexer& lexer);
// The same for a text that may not be PTX at all.
Lexer open_text(std::string_view text, const std::string& source_name);

// What stands between a declaration's state space and its name.
struct Storage {
  DataType type = DataType::B8;
  uint32_t vector_size = 1;
  uint32_t alignment = 0;
  bool managed = false;
  Opaque opaque = Opaque::None;
  bool is_pointer = false;

  uint32_t element_size() const { return bytes_of(type) * vector_size; }
};

class Parser {
 public:
  // What it declares goes into `module`.
  Parser(Module& module, Lexer lexer);

  void parse_module(const Inspector& inspect);
  // Parses a function of `whole` alone. Its own symbols get the numbers that they have there.
  void parse_again(const Module& whole, const Outline& outline, Function& function);

 private:
  // Rules of ptxas that the meaning does not depend on.
  void check(bool holds, std::string_view cause) const;
  void require(std::string_view feature, uint32_t sm, uint32_t version) const;

  // The module
  void parse_top_level(const Inspector& inspect);
  Linkage parse_linkage();
  bool parse_annotation();
  void parse_file();
  void parse_section();
  void parse_location();
  void skip_group(char open, char close);
  void parse_alias();
  uint32_t declare_symbol(std::string_view name, Symbol symbol);
  const Symbol& symbol_at(uint32_t index) const;
  uint32_t expect_symbol();
  std::string_view expect_name();
  std::vector<std::string_view> parse_numbered_names();
  void declare(std::string_view name, const Meaning& meaning);

  // The heads of functions
  Place here() const;
  void parse_function(Function& function, Linkage linkage, Place place);
  void parse_inner_declaration(Place place);
  uint32_t parse_head(Function& function, Linkage linkage);
  void check_redeclaration(const Function& function, Linkage linkage) const;
  std::vector<Formal> parse_formals(Function& function, bool named);
  void lay_out_parameters(Function& kernel);
  void parse_kernel_directives(LaunchBounds& bounds);
  void parse_function_directives(Function& function);
  void record(Function& function, uint32_t index, Place place);

  // Variables
  Storage parse_attributes(Storage storage = {});
  Storage parse_storage(Storage storage = {});
  void check_variable(const Storage& storage, ir::Space space) const;
  void parse_opaque_initialiser();
  std::vector<uint64_t> parse_dimensions();
  uint64_t size_of(const Storage& storage, std::span<const uint64_t> dimensions) const;
  void parse_registers();
  void parse_locals(ir::Space space, const Storage& attributes);
  Operand parse_local(Function& function, ir::Space space, const Storage& storage,
                      std::string_view name);
  void parse_variables(Linkage linkage, ir::Space space, const Storage& attributes);
  void parse_variable(Linkage linkage, ir::Space space, const Storage& storage,
                      std::string_view name);
  uint64_t parse_initialiser(Symbol& symbol, DataType type, std::span<const uint64_t> dimensions,
                             uint64_t offset);
  void parse_initial_value(Symbol& symbol, DataType type, uint64_t offset);
  void parse_initial_address(Symbol& symbol, AddressInitialiser address);

  // Bodies
  void parse_body();
  void parse_body_directive();
  void parse_labelled(std::string_view name);
  void parse_instruction(Instruction instruction, std::string_view opcode);
  void note_symbols(std::span<const Operand> operands, const Operand* callee);
  void note_parameter_addresses(const Instruction& instruction);
  void resolve_labels();
  void note_indirect_calls();

  // Operands
  std::span<const Operand> parse_operands(char close);
  void add_to_list(size_t first, const Operand& operand);
  std::span<const Operand> store_operands(size_t first);
  Operand group(OperandKind kind, size_t first);
  Operand parse_operand();
  Operand parse_term();
  Operand parse_address();
  Operand parse_named();
  Operand select_part(const Meaning& meaning, std::string_view name, std::string_view suffix);
  Operand select_part(SpecialName special, std::string_view name, std::string_view suffix);
  void parse_index(Operand& variable);
  Operand parse_displacement(Operand named);

  Module& module_;
  const Module* whole_ = nullptr;  // has the symbols that are numbered below `first_symbol_`
  uint32_t first_symbol_ = 0;
  Lexer lexer_;
  Names names_;
  Function* function_ = nullptr;
  std::string_view opcode_;  // of the instruction whose operands are being read
  uint32_t depth_ = 0;
  uint32_t location_ = kNone;
  uint64_t initial_bytes_ = 0;
  uint64_t frame_bytes_ = 0;
  uint64_t numbered_name_bytes_ = 0;
  std::map<std::array<uint32_t, 3>, uint32_t> latest_locations_;  // by file, line and column
  std::vector<Operand> pending_;                                  // a stack of unfinished lists
  std::vector<Operand*> label_operands_;
  std::forward_list<std::string> numbered_names_;  // outside functions
};

}  // namespace softwarp::ptx
