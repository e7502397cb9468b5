// Values as terms, so that two stretches of code can be shown to compute the same.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/analysis/def_use.h"

namespace softwarp::ir {

// A sum of multiples of atoms, which wraps at its width. Equal terms have equal values.
struct Term {
  Width width = Width::B32;
  uint64_t addend = 0;
  std::map<uint32_t, uint64_t> factors;  // by atom; none is 0

  auto operator<=>(const Term&) const = default;
};

Term operator+(Term a, const Term& b);
Term operator+(Term a, int64_t addend);
Term operator*(Term a, int64_t factor);
inline Term operator-(const Term& a, const Term& b) { return a + b * -1; }

// Whether an instruction gives the same wherever it runs.
bool is_repeatable(const Instruction& instruction);

// Makes terms. An atom is an operation on terms that is no sum, or something unknown.
class Terms {
 public:
  // Atoms that count the rounds of a loop, and of the next one.
  static constexpr uint32_t kRound = 0, kLaterRound = 1;

  // A 32-bit `start + offset`, plus at most `step` for each round, was widened as if it did not
  // wrap.
  struct Widening {
    Term start;
    int64_t offset = 0, step = 0;
  };

  // Values that the blocks before `first` define are taken as they are.
  Terms(const DefUse& values, uint32_t first) : values_(values), first_(first) {}

  Term of(Value value, int depth = 0);
  void bind(Value value, Term term) { bound_[value.reg()] = std::move(term); }
  Term unknown(Width width);
  // Of one result, given those of the operands.
  Term apply(const Instruction& instruction, const std::vector<Term>& operands,
             uint32_t result = 0);

  // Binds the results of a block's instructions. Gives a term for each load and store, which counts
  // on all since `memory` having been done in order. Gives nothing if there is another effect.
  std::optional<Term> run(const Block& block, Term memory);

  // A value from before the loops that equals the atom, if there is one. While `records` is set,
  // the results that run() binds count as such.
  std::optional<Value> value_of(uint32_t atom) const;
  bool records = false;
  const std::vector<Widening>& widenings() const { return widenings_; }

 private:
  std::optional<Term> as_sum(const Instruction& in, const std::vector<Term>& operands);
  std::optional<Term> widened(const Instruction& in, const Term& narrow);
  Term atom(const Instruction& in, const std::vector<Term>& operands, uint32_t result);
  void record(Value value, const Term& term);

  const DefUse& values_;
  const uint32_t first_;
  std::map<uint32_t, Term> bound_;
  std::map<std::pair<std::string, std::vector<Term>>, uint32_t> atoms_;
  std::vector<std::optional<Value>> atom_values_{std::nullopt, std::nullopt};
  std::vector<Widening> widenings_;
};

}  // namespace softwarp::ir
