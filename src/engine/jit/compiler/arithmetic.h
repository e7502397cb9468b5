// The pure operations, for scalars and for vectors alike.
#pragma once

#include "engine/jit/compiler/lane_builder.h"
#include "engine/jit/lower/function.h"

namespace softwarp::engine::jit {

// Whether compute() has code for it. The runtime does the other directed roundings.
bool can_compute(const ir::Instruction& instruction, bool has_avx512);

// Operands and result are integers of the register's width, and a predicate is an i1.
Value* compute(LaneBuilder& b, const lower::Instruction& instruction,
               const LaneBuilder::Values& operands);

// What an atomic leaves in memory.
Value* combine(LaneBuilder& b, const ir::Instruction& atomic, Value* old, Value* value,
               Value* expected);

// Of the lanes in `mask`, by an integer `combine` that has an identity.
bool can_reduce(const ir::Instruction& instruction);
Value* reduce(LaneBuilder& b, const ir::Instruction& instruction, Value* lanes, Value* mask);

}  // namespace softwarp::engine::jit
