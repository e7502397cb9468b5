// How the program's own allocators have divided their memory, at one moment.
//
// An allocator gives a block out again while earlier work on it is still queued, so each operation
// is judged by the layout of the moment when it was queued. A copy of a layout costs nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "check/host/stack.h"

namespace softwarp::check {

struct Region;

struct PoolBlock {
  uint64_t begin = 0;
  uint64_t size = 0;
  const Stack* made_at = nullptr;
  const Stack* freed_at = nullptr;
  bool is_freed = false;
  std::shared_ptr<PoolBlock> resized;  // what it was before, until it has a region

  // Made by the first operation that uses it, which comes after those that filled the pool.
  std::once_flag has_region;
  std::shared_ptr<Region> region;

  uint64_t end() const { return begin + size; }
};

using PoolBlockRef = std::shared_ptr<PoolBlock>;

// Blocks that do not overlap, in a treap whose nodes never change.
class BlockTree {
 public:
  bool is_empty() const { return root_ == nullptr; }
  // The last that begins at or before `address`.
  PoolBlockRef before(uint64_t address) const;
  void for_each(const std::function<void(PoolBlock&)>& visit) const;

  // These drop every block that overlaps the range.
  void erase(uint64_t begin, uint64_t end);
  void insert(PoolBlockRef block);

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

struct PoolLayout {
  BlockTree pools;  // in which only the blocks may be used
  BlockTree blocks;
  // A graph goes on using the blocks that were given back during its capture.
  bool is_for_graph = false;
};

}  // namespace softwarp::check
