// What each intrinsic means for the order of memory accesses.
#pragma once

#include <cstdint>

#include "ir/ir.h"

namespace softwarp::check {

enum class Role : uint8_t {
  None,
  Atomic,
  Allocate,
  Copy,
  CommitCopies,
  WaitForCopies,
  ArriveAfterCopies,
  InitMbarrier,
  EndMbarrier,
  ArriveAtMbarrier,
  TestMbarrier,
  CopyToMbarrier,  // a bulk copy that ends on the mbarrier of its first operand
  CopyInGroup,     // one that ends with its group
  CommitBulkCopies,
  WaitForBulkCopies,
  ArriveInCluster,
  WaitInCluster,
};

Role role_of(const ir::Instruction& instruction);

}  // namespace softwarp::check
