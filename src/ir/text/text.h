// The IR as text, for tests and for people:
//
//   .parameters 8
//   b0:
//     d0 = Load.u64[space=parameter size=8] 0
//     Jump b1(0)
//   b1(r1):
//     r2 = Add.u32 r1, 1
//     p3 = Compare.u32[comparison=lt] r2, 16
//     Branch p3, b2, b3
//
// A register's letter gives its width: p for 1 bit, r for 32, d for 64. Constants are `true`, `-1`
// or `0x10L`. An intrinsic stands under its own name. `//` starts a comment. Source lines are left
// out.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/ir.h"

namespace softwarp::ir {

std::string print(Value value);
std::string print(const std::vector<Value>& values);
// "Load.u64[space=parameter size=8]"
std::string print_operation(const Instruction& instruction);
// Without the arguments for its targets.
std::string print(const Instruction& instruction);

// Gives a comment for a register where it is written, or nothing.
using Annotator = std::function<std::string(Value)>;
std::string print(const Kernel& kernel, const Annotator& annotate = {});

// Its message names the line.
struct TextError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Reads what print() writes. The kernel still has to be verified.
Kernel parse(std::string_view text);

}  // namespace softwarp::ir
