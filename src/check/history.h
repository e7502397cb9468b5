// Races between operations: the bytes that each one touched, until a later one hides them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/byte_set.h"
#include "check/journal.h"
#include "check/operation.h"
#include "check/region.h"
#include "check/run_map.h"

namespace softwarp::check {

// Among whom an access is atomic.
enum class Atomicity : uint8_t { None, Device, System };

// The accesses that one source line makes in one operation.
struct Use {
  enum class Kind : uint8_t { Read, Store, Write, Free };  // a Store's values are known

  OperationRef operation;
  Kind kind = Kind::Read;
  Atomicity atomicity = Atomicity::None;
  int device = 0;
  std::shared_ptr<const KernelFacts> kernel;
  uint32_t origin = 0;                // in the kernel
  const Stack* host_stack = nullptr;  // for an access by host code
  const char* library_call = nullptr;
  uint32_t release = Operation::kWhole;  // the operation's first that holds these accesses
  VectorClock learnt;                    // from signals, before them

  bool writes() const { return kind != Kind::Read; }
};

using UseRef = std::shared_ptr<const Use>;

struct Touch {
  UseRef use;
  ByteSet bytes;

  bool operator==(const Touch&) const = default;
};

struct TouchedPage {
  const Region* region = nullptr;
  uint64_t index = 0;
  std::vector<Touch> touches;        // of one operation
  const uint32_t* values = nullptr;  // what its Stores left
  // They are the memory itself, and no other launch is running. See History::keep_values.
  bool are_values_in_place = false;
  uint64_t count = 1;  // of the pages from `index` on that have these same touches
};

// May be used from many threads.
class History {
 public:
  explicit History(Journal& journal) : journal_(journal) {}

  // Finds the atomic accesses by which a kernel and host code signal each other. Give it all
  // the pages of an operation before `add` gets the first.
  void look_for_signals(const TouchedPage& page);
  // Reports what conflicts with the page's touches, and remembers them. True if nothing did.
  bool add(const TouchedPage& page);
  // Call it before a launch runs. Values that were left in place are copied only now, if the launch
  // may race with their Stores.
  void keep_values(const Operation& launch);
  bool add_range(const Region& region, uint64_t address, uint64_t size, const UseRef& use);
  // What the operation right before `use`'s in its stream did to these bytes, if it is a kernel
  // that nothing else orders before `use`, and if the two conflict.
  UseRef conflict_with_previous_kernel(const Region& region, uint64_t address, uint64_t size,
                                       const Use& use);
  // `waiter` has waited for the word at `address`. Gives the writers that it did not follow yet.
  std::optional<VectorClock> wait_for_word(const Region& region, uint64_t address,
                                           const Operation& waiter);
  // Reports the uses that `free` is not ordered after.
  void check_free(const Region& region, const Use& free);
  void forget(const Region& region);

 private:
  // A loop of launches can leave a touch for each element, so most must cost a later one nothing.
  struct Page {
    std::vector<Touch> reads, writes;
    // The last operation of each timeline that has a touch. It may be out of date, but not earlier.
    std::vector<std::pair<Timeline, uint32_t>> latest;
    bool has_children = false;
    bool are_values_in_place = false;

    auto touches() const {
      return std::array<std::span<const Touch>, 2>{writes, reads} | std::views::join;
    }
    bool happens_before(const Operation& later) const;
    void note(const Operation& operation);
    bool operator==(const Page& other) const {
      return are_values_in_place == other.are_values_in_place && reads == other.reads &&
             writes == other.writes;
    }
  };
  struct Allocation {
    RunMap<Page> pages;
    std::unordered_map<uint64_t, std::vector<std::byte>> values;  // by page
  };

  const Page& page_of(const Region& region, uint64_t index);
  bool are_ordered(const Use& earlier, const Use& later) const;
  // Takes those of `page`'s run from `first` to `end`, counted from its start.
  bool judge(const Page& old, const TouchedPage& page, uint64_t first, uint64_t end);
  void copy_values(const TouchedPage& page, const Touch& store);
  static void forget_hidden(Page& old, const TouchedPage& page);
  static void remember(Page& old, const TouchedPage& page);
  void report(const Region& region, uint64_t offset, const Use& earlier, const Use& later);

  Journal& journal_;
  std::mutex mutex_;
  std::unordered_map<const Region*, Allocation> allocations_;
  // The pages whose values are in place, and the last launch to leave any. It follows the others.
  std::unordered_map<const Region*, std::vector<std::pair<uint64_t, uint64_t>>> left_in_place_;
  OperationRef last_to_leave_;
  // Host code and the streams that it has signalled with. We see too few of its accesses to tell
  // what those ordered.
  std::set<std::pair<Timeline, Timeline>> signalling_;
};

}  // namespace softwarp::check
