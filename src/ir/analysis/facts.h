// What a launch's own numbers decide: which way a thread's test goes, which operand a clamp gives,
// and that an access stays in its memory. Code that may count on these needs no masks or checks.
//
// The integer arithmetic that leads to such instructions becomes a straight program over ranges,
// once for a kernel. It is run for a box of blocks, with the launch's parameters. A branch narrows
// the values that it compares. A value that a loop steps is bounded by how often the loop's test
// can pass, so the program needs no fixed point.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/range.h"

namespace softwarp::ir {

// Of blocks, with both ends.
struct Box {
  std::array<uint32_t, 3> low{}, high{};

  bool operator==(const Box&) const = default;
};

using FactSet = uint8_t;

constexpr FactSet set_of(Fact fact) { return 1U << static_cast<uint8_t>(fact); }
// The most useful one.
Fact best_of(FactSet facts);

class FactFinder {
 public:
  // All that facts depend on, but for the blocks and the memory.
  struct Launch {
    std::array<uint32_t, 3> block, grid;
    std::span<const std::byte> parameters;
    std::span<const uint64_t> variables;
    std::span<const std::byte> constants;
  };
  // Knows the launch's memory.
  class Judge {
   public:
    virtual ~Judge() = default;
    // Whether the bytes from `first` to `last` suit the access.
    virtual bool is_inside(const Instruction& access, uint64_t first, uint64_t last) = 0;
    virtual bool is_in_main_memory(const Instruction& access, uint64_t pointer) = 0;
  };

  // The kernel is in SSA form, and must outlive this.
  explicit FactFinder(const Kernel& kernel);
  // This one finds no facts, and serves only most_rounds(). The loop has one counted exit.
  FactFinder(const Kernel& kernel, uint32_t head);

  // Of that loop, in any thread. Its counter would not wrap if all threads ran so many.
  std::optional<uint64_t> most_rounds(const Launch& launch) const;

  // If so, the constant bank must not change while the launch runs.
  bool reads_constants() const;
  // Appends the parameters and addresses that matter.
  void add_inputs(const Launch& launch, std::vector<uint64_t>& inputs) const;
  // For each pc, what holds in all active lanes. Each set has Fact::None.
  std::vector<FactSet> find(const Launch& launch, const Box& box, Judge& judge) const;

 private:
  class Writer;

  struct Step {
    enum class Kind : uint8_t {
      Fixed,        // `value`
      Input,        // result `index` of the instruction, from the launch
      Special,      // the instruction's
      Operation,    // the instruction
      Sum,          // of two
      Hull,         // of two
      Constrained,  // a value, and what it is compared with
      Passes,       // a counter's first tested value, its step and its limit; see most_passes()
      Shrunk,       // a start that is divided again and again
      Fewer,        // of two such counts
      Stepped,      // a start, a step and such a count
    };

    Kind kind = Kind::Fixed;
    Type type = Type::U32;
    Comparison comparison = Comparison::Eq;
    uint8_t index = 0;
    std::array<uint32_t, 3> operands{};  // earlier steps
    const Instruction* instruction = nullptr;
    Range value;
  };

  // An instruction of which something may hold.
  struct Site {
    const Instruction* instruction = nullptr;
    uint32_t pc = 0;
    std::array<uint32_t, 3> steps{};  // its first two operands, and its result
    uint32_t pointer = 0;  // the step of the parameter that a global address comes from, or 0
  };

  static FactSet facts_of_access(const Site& site, const Range* ranges, Judge& judge);
  std::vector<Range> evaluate_all(const Launch& launch, const Box& box) const;
  uint64_t input_of(const Step& step, const Launch& launch) const;
  Range evaluate(const Step& step, const Range* earlier, const Launch& launch,
                 const Box& box) const;

  const Kernel& kernel_;
  std::vector<Step> steps_;
  std::vector<uint32_t> inputs_;
  std::vector<Site> sites_;
  uint32_t length_ = 0;
};

// Gives each instruction its fact, by pc, and the options that follow from it.
void assume(Kernel& kernel, std::span<const Fact> facts);

// What an instruction gives, if its fact says so.
std::optional<Value> known_result(const Instruction& instruction);

}  // namespace softwarp::ir
