// What the log_event sites of an instrumented kernel stand for.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/analysis/pointer_origins.h"

namespace softwarp::check {

inline constexpr size_t kAccessKinds = 3;

// What an access asks of the launch's writes to its bytes, beside their order.
enum class Demand : uint8_t {
  None,
  SomeBefore,
  // A store that changes memory is first checked against the others, and leaves no tag. Then it is
  // one of those that agree with what memory holds, and so with each other.
  Changes,
  Agrees,
  NoneBefore,  // a load through the read-only cache
  NoneAtAll,   // the source of a copy, which goes on for some time
};

// One access at an event's address.
struct Probe {
  int64_t offset = 0;
  uint32_t size = 0;
  uint32_t site = 0;  // in KernelFacts
  // Atomic stands for all that does not race with its like, and Write for all that does.
  ir::AccessKind kind = ir::AccessKind::Read;
  Demand demand = Demand::None;
  bool is_overwritten = false;  // by the last probe of its event
};

struct Event {
  enum class Kind : uint8_t {
    Access,
    Table,    // an access somewhere in the variable, which stands for all of it
    Copy,     // the target of a cp.async
    Roots,    // of the next event's addresses
    Barrier,  // `number` is its origin
    SyncWarp,
    Meeting,  // a collective whose members, the event's addresses, are not the active lanes
    CommitCopies,
    WaitForCopies,  // all but `number` groups
    Doubt,          // the lanes do what the rules must see, or the Cares in `number`
  };

  Kind kind = Kind::Access;
  uint32_t number = 0;
  ir::Space space = ir::Space::Shared;  // never Generic or Cluster
  ir::Derivation from;
  std::vector<Probe> probes;  // loads through one register, and then perhaps a store
};

// A root tells the object that a pointer was made from. It is the pointer as it was loaded, or one
// of these small numbers.
inline constexpr uint32_t kNoRoot = 0;
inline constexpr uint32_t kFirstSymbolRoot = 1;
inline constexpr uint32_t kFirstParameterRoot = 1U << 31;
inline constexpr uint32_t kMixedRoot = ~0U;

// What the screen can do beyond the least, each at a price.
using Cares = uint8_t;
inline constexpr Cares kTags = 1;             // in global memory, where marks are not enough
inline constexpr Cares kFollowsShuffles = 2;  // from absent lanes, to see whether that matters
inline constexpr Cares kFollowsShared = 4;    // the same for unwritten shared memory
inline constexpr Cares kComparesStores = 8;   // since those of one value do not race
inline constexpr Cares kLogsGathers = 16;     // see gathers.h
inline constexpr Cares kLogsTables = 32;      // lane by lane, in place of Kind::Table

// Ends a screened launch, which the rules must then see, unless more care will do.
struct Doubt {
  const char* reason;
  Cares remedy = 0;
};

[[noreturn]] void doubt(const char* reason, Cares remedy = 0);

}  // namespace softwarp::check
