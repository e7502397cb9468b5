// From syntax to a typed term, by the rules of C++.
#pragma once

#include <optional>
#include <string>

#include "debug/expression/syntax.h"
#include "debug/symbols/type.h"
#include "debug/wire/term.h"

namespace softwarp::debug {

struct Value {
  enum Kind : uint8_t {
    Computed,  // `term` gives it
    Stored,    // `term` gives its address
    Missing,   // the compiler has kept it nowhere, here
  };

  const Type* type = nullptr;
  Kind kind = Computed;
  Term term;
  uint8_t first_bit = 0, bits = 0;  // of a bit-field

  static Value at(const Type* type, uint64_t address) {
    return {type, Stored, Term::constant(kAddress, address)};
  }
};

// What names mean at some place in the code.
class Names {
 public:
  virtual ~Names() = default;
  // Throws Error, with what the user may have forgotten.
  virtual Value find(const std::string& name) const = 0;
  virtual const Type* find_type(const std::string& name) const = 0;
};

// All methods throw Error. None looks at the program, but for the count after an @.
class Compiler {
 public:
  Compiler(Types& types, const Names& names, Reader read)
      : types_(types), names_(names), read_(std::move(read)) {}

  // Refuses assignments, which are the caller's business.
  Value compile(const Syntax& syntax) const;
  // Gives 0 or 1.
  Term condition(const Syntax& syntax) const { return truth(compile(syntax)); }
  const Type* resolve(const TypeName& name) const;
  Value cast(Value value, const Type* type) const;
  Value binary(const std::string& mark, Value left, Value right) const;
  // A number or a pointer; an array gives the address of its first element.
  Value scalar(Value value) const;

 private:
  Value number(const std::string& text) const;
  Value unary(const Syntax& syntax) const;
  Value call(const Syntax& syntax) const;
  Value dereference(Value pointer) const;
  Value repeat(Value first, const Value& count) const;
  Value pointer_arithmetic(const std::string& mark, Value left, Value right) const;
  Value choose(Term condition, Value first, Value second) const;
  Term truth(Value value) const;
  Value boolean(Term term) const;

  Types& types_;
  const Names& names_;
  Reader read_;
};

// What a reference refers to; any other value as it is.
Value without_reference(Value value);
Value member_of(const Value& structure, const Member& member);
// It looks into bases and anonymous members too.
std::optional<Value> find_member(const Value& structure, const std::string& name);
Value element_of(const Value& array, uint64_t index);
// The term for a value of a scalar type.
Term term_of(const Value& value);

}  // namespace softwarp::debug
