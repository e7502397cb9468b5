// Expressions in their setting: a frame of a thread, earlier values, and the user's own variables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "debug/expression/format.h"
#include "debug/session/launch.h"

namespace softwarp::debug {

// $1 and $name. They outlast the program.
class History {
 public:
  // A copy that no longer depends on the program.
  Value freeze(Value value, const Reader& read);
  Value keep(const Type* type, std::string bytes);
  // Gives its number.
  size_t add(const Value& frozen);
  void set(const std::string& name, const Value& frozen) { named_[name] = frozen; }
  std::optional<Value> find(const std::string& name) const;
  // Reads the copies, and leaves other addresses to `program`, which may be empty.
  Reader reader(Reader program) const;

 private:
  std::vector<std::string> copies_;
  std::vector<Value> values_;
  std::map<std::string, Value> named_;
};

struct NamedValue {
  std::string name;
  Value value;
};

// Methods throw Error.
class Context final : public Names {
 public:
  // Without a launch, there are only constants and the history.
  Context(Types& types, History& history) : types_(types), history_(history) {}
  // Without a thread, expressions can be compiled but not evaluated.
  Context(Types& types, History& history, const Launch& launch, const Frame& frame,
          std::optional<Thread> thread)
      : types_(types), history_(history), launch_(&launch), frame_(frame), thread_(thread) {}

  Value find(const std::string& name) const override;
  const Type* find_type(const std::string& name) const override;

  Compiler compiler() const { return {types_, *this, reader()}; }
  Reader reader() const;
  // Compiles, and carries out an assignment.
  Value evaluate(const Syntax& syntax) const;
  Value evaluate(std::string_view text) const { return evaluate(parse_expression(text)); }
  void assign(const Value& target, const Value& source) const;
  int64_t integer(std::string_view text) const;

  std::vector<NamedValue> parameters() const;
  std::vector<NamedValue> locals() const;  // innermost first
  std::vector<NamedValue> built_ins() const;
  std::vector<NamedValue> registers() const;
  // What the frame's function has just returned.
  std::optional<Value> result() const;

 private:
  const KernelCode::Copy& copy() const { return launch_->code().copies()[frame_.copy]; }
  Value value_of(const Variable& variable) const;
  Value register_value(uint32_t index, const Type* type) const;
  const Type* register_type(uint32_t index) const;
  std::vector<NamedValue> variables(bool wants_parameters) const;
  std::vector<NamedValue> bare_symbols() const;
  std::optional<Value> find_in_program(const std::string& name) const;

  Types& types_;
  History& history_;
  const Launch* launch_ = nullptr;
  Frame frame_;
  std::optional<Thread> thread_;
};

// threadIdx and its like.
std::optional<Value> find_built_in(const std::string& name, const Types& types);

}  // namespace softwarp::debug
