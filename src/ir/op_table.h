// The table: a row for each operation (ops.inc) and each intrinsic (intrinsics/). The verifier, the
// IR's text, dispatch, the checker, the profiler and the fuzzer take what they know from here.
#pragma once

#include <span>
#include <string_view>

#include "ir/ir.h"
#include "ir/options.h"
#include "ir/signature.h"

namespace softwarp::ir {

constexpr uint8_t type_bit(Type type) { return 1U << static_cast<uint8_t>(type); }

inline constexpr uint8_t kUntyped = type_bit(Type::U32);  // the type means nothing
inline constexpr uint8_t kWords = type_bit(Type::U32) | type_bit(Type::S32);
inline constexpr uint8_t kF32Only = type_bit(Type::F32);
inline constexpr uint8_t kFloats = kF32Only | type_bit(Type::F64);
inline constexpr uint8_t kIntegers = kWords | type_bit(Type::U64) | type_bit(Type::S64);
inline constexpr uint8_t kNumbers = kIntegers | kFloats;
inline constexpr uint8_t kLogical = kIntegers | type_bit(Type::Pred);
inline constexpr uint8_t kAnyType = kNumbers | kLogical;

// An instruction's part in the order of asynchronous work. The engines do all such work at once, so
// only observers care. The mbarrier is the first operand.
enum class Role : uint8_t {
  Immediate,  // the thread itself makes its accesses, with the instruction's order and scope
  Allocate,   // the result points to new memory
  Copy,       // ends with its group
  CommitCopies,
  WaitForCopies,
  ArriveAfterCopies,
  InitMbarrier,
  EndMbarrier,
  ArriveAtMbarrier,
  CommitTensorWork,  // arrives at an mbarrier when the thread's TensorWork has ended
  CountBytes,        // at an mbarrier
  TestMbarrier,
  CopyToMbarrier,  // a bulk copy that ends on an mbarrier
  CopyInGroup,     // one that ends with its group
  CommitBulkCopies,
  WaitForBulkCopies,
  ArriveInCluster,
  WaitInCluster,
  Product,  // reads its factors, and writes its results, until its group ends
  CommitProducts,
  WaitForProducts,
  TensorWork,  // on tensor memory; ends with the thread's next commit
  StoreCells,  // in tensor memory; ends with the warp's next wait
  WaitForCells,
  FenceProxies,  // lets bulk copies and products see what threads have written
  WaitForGrid,   // that this one may overlap
};

constexpr bool uses_mbarrier(Role role) {
  return role >= Role::ArriveAfterCopies && role <= Role::CopyToMbarrier;
}

struct OpInfo {
  std::string_view name;
  uint8_t types;
  uint8_t traits;
  Role role;
  CostClass cost;
  OptionSet options;
  // Follows from the type and the options. Load, Store and Atomic also count their own values.
  Signature (*signature)(const Instruction&);
};

// In the order of Op, and of Intrinsic.
extern const std::span<const OpInfo> kOps, kIntrinsics;

inline const OpInfo& info_of(Op op) { return kOps[static_cast<size_t>(op)]; }
inline const OpInfo& info_of(Intrinsic intrinsic) {
  return kIntrinsics[static_cast<size_t>(intrinsic)];
}
inline const OpInfo& info_of(const Instruction& instruction) {
  return instruction.op == Op::Call ? info_of(instruction.intrinsic) : info_of(instruction.op);
}
inline Signature signature_of(const Instruction& instruction) {
  return info_of(instruction).signature(instruction);
}

// How the instruction departs from its row, or null.
const char* find_signature_fault(const Instruction& instruction);

constexpr bool is_access(Op op) { return op == Op::Load || op == Op::Store || op == Op::Atomic; }

// Floating-point arithmetic that does not round to nearest.
constexpr bool is_directed(const Instruction& in) {
  return in.rounding != Rounding::Nearest && in.op != Op::RoundToInteger && in.op != Op::Call &&
         is_float(in.type);
}

// The bytes that one lane of a Load, Store or Atomic touches.
inline uint32_t access_size(const Instruction& access) {
  if (access.op == Op::Atomic) return width_of(access.type) == Width::B32 ? 4 : 8;
  return access.size * (access.op == Op::Load ? access.results.size() : access.operands.size() - 1);
}

// A GPU moves a lane's elements together, and CUB counts on that for a flag beside its value.
inline bool must_not_tear(const Instruction& access) {
  return access.op != Op::Atomic && access_size(access) > access.size &&
         (access.space == Space::Global || access.space == Space::Generic);
}

}  // namespace softwarp::ir
