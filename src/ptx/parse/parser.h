// The parser. Its methods are in module_parser.cpp, variable_parser.cpp, body_parser.cpp and
// operand_parser.cpp.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "ptx/module.h"
#include "ptx/parse/lexer.h"
#include "ptx/parse/names.h"
#include "ptx/special_registers.h"

namespace softwarp::ptx {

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
  bool is_opaque = false;

  uint32_t element_size() const { return bytes_of(type) * vector_size; }
};

class Parser {
 public:
  explicit Parser(Module& module);
  void parse_module();

 private:
  // The module
  void parse_top_level();
  bool parse_annotation();
  void parse_file();
  void parse_location();
  void skip_group(char open, char close);
  void parse_alias();
  Function parse_function_head(Linkage linkage, bool is_kernel);
  void parse_inner_declaration();
  void parse_function(Linkage linkage, bool is_kernel);
  std::vector<Formal> parse_formals(Function& function, bool named);
  void parse_function_directives(Function& function);
  void lay_out_parameters(Function& kernel);
  uint32_t declare_symbol(Symbol symbol);
  uint32_t expect_symbol();
  std::string_view expect_name();
  std::vector<std::string_view> parse_numbered_names();

  // Variables
  Storage parse_attributes(Storage storage = {});
  Storage parse_storage(Storage storage = {});
  void check_memory_type(const Storage& storage) const;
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
};

}  // namespace softwarp::ptx
