// The common case of the race rules, many words at a time: weak accesses to consecutive words, by
// lanes that know of other threads only through barriers of the whole block or warp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "check/kernel/memory/shadow.h"
#include "check/kernel/memory/visit.h"
#include "check/kernel/order/block_order.h"

namespace softwarp::check {

// Adds to `shadow` the lanes that plainly race with nothing, and gives the others. `stamp` is the
// record without its thread and bytes. `values` holds what a store's lanes write, side by side.
uint32_t add_quick_runs(const Visit& visit, Shadow& shadow, const RecordFormat& format,
                        const BlockOrder& order, Record stamp, const std::byte* values,
                        bool keeps_all_readers);

}  // namespace softwarp::check
