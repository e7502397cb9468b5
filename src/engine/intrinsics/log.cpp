// The general form of an instrumented kernel's events. Compiled code appends most of them itself.
#include "engine/schedule/block.h"
#include "engine/warp_call.h"
#include "ir/log_event.h"

namespace softwarp::engine::intrinsics {
namespace {

// What inactive lanes hold would make equal events look different.
template <class T>
void copy_addresses(LogEntry& entry, const T* __restrict from) {
  T* __restrict to = reinterpret_cast<T*>(&entry + 1);
  const uint32_t mask = entry.mask;
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    to[lane] = from[lane] & -static_cast<T>(mask >> lane & 1);
}

}  // namespace

void log_event(const WarpCall& call) {
  const uint32_t mask = call.mask & *call.in<uint32_t>(ir::kLoggedLanes);
  const Log log = log_of(call.instruction.operands[ir::kLoggedAddress].width);
  LogEntry* entry = mask != 0 ? call.block.logs().append(log) : nullptr;
  if (entry == nullptr) return;
  const uint32_t first = *Lanes(call.mask);
  *entry = {.site = call.in<uint32_t>(ir::kLoggedSite)[first],
            .mask = mask,
            .warp = static_cast<uint8_t>(call.warp),
            .epoch = static_cast<uint16_t>(call.in<uint32_t>(ir::kLoggedEpoch)[first])};
  if (log == Log::Wide)
    copy_addresses(*entry, call.in<uint64_t>(ir::kLoggedAddress));
  else
    copy_addresses(*entry, call.in<uint32_t>(ir::kLoggedAddress));
}

}  // namespace softwarp::engine::intrinsics
