// Modifiers and operands that the asynchronous instructions share.
#pragma once

#include <functional>
#include <vector>

#include "ir/asynchronous.h"
#include "ir/intrinsic.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

inline constexpr std::string_view kCompletesOnBarrier = "mbarrier::complete_tx::bytes";

constexpr bool is_shared(ir::Space space) {
  return space == ir::Space::Shared || space == ir::Space::Cluster;
}

// [address], written in a shared space or as a generic one, as a Cluster address.
Value shared_address(Statement& s, const Operand& operand, ir::Space space = ir::Space::Cluster);
Value global_address(Statement& s, const Operand& operand);

// A shared or generic address, moved to the block of that rank.
Value in_block(Statement& s, Value address, Value rank);
// Emits a loop over the ranks in a mask.
void for_each_block(Statement& s, Value mask, const std::function<void(Value rank)>& body);

// The operation of a reduction, and the type that it works on.
ir::Combine take_combine(Statement& s);
ir::ElementType element_in_memory(DataType type);

// The mask of .multicast::cluster, or 0. It is the operand at `next`, which then moves on.
Value take_multicast(Statement& s, size_t& next);

// Checks that nothing follows the first `count` operands but a cache policy, if one is announced.
void expect_operands_and_policy(Statement& s, size_t count);

}  // namespace softwarp::ptx::lower
