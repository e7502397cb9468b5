// The lower form: what one warp does, as a program for a CPU. All branches are scalar. Lanes are
// masks, which are predicates like any other, and each access has the checks that guard it. A
// register has one shape, may be written many times, and holds 0 at every entry: at a point, and
// also after a crossing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/jit/code.h"
#include "ir/analysis/shape.h"
#include "ir/flow.h"

namespace softwarp::engine::jit::lower {

using ir::Value;

inline constexpr Value kTrue = ir::constant(ir::Width::Pred, 1);
inline constexpr Value kFalse = ir::constant(ir::Width::Pred, 0);

// What a base or a mask takes in the frame; see ir::Form.
inline constexpr uint32_t kScalarSize = sizeof(uint64_t);

enum class Kind : uint8_t {
#define SOFTWARP_KIND(name, number) name,
#include "engine/jit/lower/kinds.inc"
#undef SOFTWARP_KIND
};

constexpr bool moves_data(Kind kind) {
  return kind == Kind::ByLanes || kind == Kind::ByPattern || kind == Kind::ByLines ||
         kind == Kind::BySelects;
}

enum Marks : uint16_t {
  kLikely = 1,           // a Branch mostly goes to its first target
  kOverhangs = 2,        // the lanes outside `mask` may point before the span
  kBaseInside = 4,       // no base lies before the span, even without the offset
  kOnlyFaults = 8,       // if the guard fails, the runtime does not return
  kIsStaged = 16,        // if it fails, the runtime's result is loaded from a copy in the same way
  kPassesArgument = 32,  // a Move or Select on an edge of the kernel
  kMayIdle = 64,         // the base of a group without active lanes may point anywhere
  kSignedIndex = 128,
  kNegatesProduct = 256,  // an Fma
  kNegatesAddend = 512,
  kIsDeferred = 1024,     // an atomic that may wait until the End, though not past a later one
  kFollowsStream = 2048,  // a Prefetch that goes further by what suits the CPU
};

// Its `origin` is the pc at which the interpreter has the instruction.
struct Instruction : ir::Instruction {
  Kind kind = Kind::Plain;
  uint16_t marks = 0;
  uint32_t number = 0;  // see kinds.inc
  Value mask = kTrue;
  Value guard = kTrue;
  Value span;
  // If set, the address is a scalar, and each lane adds its index times the scale.
  Value indices;
  uint32_t scale = 0;
};

template <class Action>
void for_each_input(const Instruction& in, const Action& action) {
  for (const Value value : {in.mask, in.guard, in.span, in.indices})
    if (!value.is_constant) action(value);
  for (const Value value : in.operands)
    if (!value.is_constant) action(value);
}

struct Block {
  std::vector<Instruction> code;
  uint32_t source = 0;  // the kernel's block that it comes from
  uint32_t part = 0;
  bool starts_source = false;  // it has the first instruction of that block
};

// Lanes that stand at one instruction, and the values that they may still read.
struct Path {
  uint32_t pc = 0;
  Value mask = kTrue;
  std::vector<uint32_t> values;
};

// Becomes a jit::Point. Only a Handover has several paths, and no entry.
struct Pause {
  PointKind kind = PointKind::Entry;
  bool needs_all = false;
  uint32_t entry = ir::kNone;
  std::vector<Path> paths;
};

// Where a warp comes to a block from another part.
struct Crossing {
  uint32_t source = 0;  // the kernel's block
  uint32_t entry = 0;
  std::vector<Value> masks;  // of the lanes that wait
};

struct Function {
  const ir::Kernel* kernel = nullptr;
  ir::Geometry geometry;
  std::vector<Block> blocks;  // by their sources
  // The kernel's values come first, under their own numbers.
  std::vector<ir::Width> registers;
  std::vector<ir::Shape> shapes;
  std::vector<Pause> pauses;
  std::vector<Crossing> crossings;
  // In a tangled kernel; see homes.h.
  std::vector<uint32_t> homes;       // for each of its values, or kNone
  std::map<uint32_t, Path> waiting;  // at any Handover, by where the frame has their mask
  Image image;                       // all but the code

  bool has_home(Value value) const {
    return !value.is_constant && value.reg() < homes.size() && homes[value.reg()] != ir::kNone;
  }
  ir::Shape shape_of(Value value) const {
    return value.is_constant ? ir::constant_shape(value) : shapes[value.reg()];
  }
};

// The blocks that a warp may run from there until it leaves.
std::vector<uint32_t> reached_from(const Function& function, uint32_t entry);

std::string print(const Function& function);

}  // namespace softwarp::engine::jit::lower
