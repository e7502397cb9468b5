// The program's own allocators, as they describe themselves.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "check/pools/layout.h"
#include "check/region.h"

namespace softwarp::check {

// May be used from many threads. What does not fit the layout, such as a block that was never
// taken, is ignored.
class Pools {
 public:
  explicit Pools(const Regions& regions) : regions_(regions) {}

  PoolLayout layout() const;

  // Only the blocks of a pool may be used. It may itself be a block of another. Gives its number.
  uint64_t add_pool(uint64_t begin, uint64_t size);
  bool has_pool(uint64_t number) const;
  void reset_pool(uint64_t number);
  void remove_pool(uint64_t number);

  // A block needs no pool around it.
  void take(uint64_t begin, uint64_t size, const Stack* stack);
  void resize(uint64_t begin, uint64_t size);
  void give_back(uint64_t begin, const Stack* stack);
  void mark_written(uint64_t begin, uint64_t size) const;

  // The allocation is gone.
  void forget(uint64_t begin, uint64_t end);

 private:
  struct Pool {
    uint64_t begin, end;
    PoolBlockRef outer;  // the block that it has taken the place of
  };

  PoolBlockRef living_block(uint64_t address) const;

  const Regions& regions_;
  mutable std::mutex mutex_;
  PoolLayout layout_;
  std::map<uint64_t, Pool> pools_;
  uint64_t last_number_ = 0;
};

// Null unless the process is being checked.
Pools* checked_pools();

}  // namespace softwarp::check
