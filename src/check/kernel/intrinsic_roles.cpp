#include "check/kernel/intrinsic_roles.h"

#include "ir/intrinsic.h"

namespace softwarp::check {

Role role_of(const ir::Instruction& instruction) {
  if (instruction.op != ir::Op::Call) return Role::None;
  using enum ir::Intrinsic;
  switch (instruction.intrinsic) {
    case atomic_short_float:
    case atomic_cas_16:
    case atomic_128:
      return Role::Atomic;
    case heap_allocate:
      return Role::Allocate;
    case cp_async:
      return Role::Copy;
    case cp_async_commit:
      return Role::CommitCopies;
    case cp_async_wait:
      return Role::WaitForCopies;
    case cp_async_mbarrier_arrive:
      return Role::ArriveAfterCopies;
    case mbarrier_init:
      return Role::InitMbarrier;
    case mbarrier_inval:
      return Role::EndMbarrier;
    case mbarrier_arrive:
      return Role::ArriveAtMbarrier;
    case mbarrier_test:
      return Role::TestMbarrier;
    case bulk_load:
    case bulk_copy_shared:
    case store_async:
    case tensor_load:
      return Role::CopyToMbarrier;
    case bulk_store:
    case tensor_store:
      return Role::CopyInGroup;
    case bulk_commit:
      return Role::CommitBulkCopies;
    case bulk_wait:
      return Role::WaitForBulkCopies;
    case cluster_arrive:
      return Role::ArriveInCluster;
    case cluster_wait:
      return Role::WaitInCluster;
    default:
      return Role::None;
  }
}

}  // namespace softwarp::check
