// Allocations and events that one process names and another opens.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "device/stream/event.h"

namespace softwarp::device::ipc {

CUipcMemHandle export_memory(uint64_t address);
uint64_t open_memory(StreamContext& context, const CUipcMemHandle& handle);
void close_memory(uint64_t address);

// For CU_EVENT_INTERPROCESS. No other event can be exported.
std::shared_ptr<Event> make_event(StreamContext& context, unsigned flags);
CUipcEventHandle export_event(const Event& event);
std::shared_ptr<Event> open_event(StreamContext& context, const CUipcEventHandle& handle);

}  // namespace softwarp::device::ipc
