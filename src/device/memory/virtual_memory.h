// Virtual memory management: addresses and physical memory, made apart and then joined.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <span>

#include "device/memory/free_ranges.h"

namespace softwarp::device::virtual_memory {

uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wanted);
void free_addresses(uint64_t address, uint64_t size);

// A physical allocation lives while it has handles or mappings.
uint64_t create(uint64_t size, const CUmemAllocationProp& properties);
uint64_t retain(uint64_t address);
void release(uint64_t handle);
CUmemAllocationProp properties_of(uint64_t handle);
int export_descriptor(uint64_t handle);
uint64_t import_descriptor(int descriptor);

void map(uint64_t address, uint64_t size, uint64_t offset, uint64_t handle);
void unmap(uint64_t address, uint64_t size);
void set_access(uint64_t address, uint64_t size, std::span<const CUmemAccessDesc> requests);
// Of the mapping at this address.
Range reservation_of(uint64_t address);
CUmemAllocationHandleType handle_types_of(uint64_t address);
CUmemAccess_flags access_of(uint64_t address, const CUmemLocation& location);

// A multicast object has a handle too, and is mapped, shared and released in the same way.
uint64_t create_multicast(const CUmulticastObjectProp& properties);
void add_to_multicast(uint64_t handle, int device);
void bind_to_multicast(uint64_t handle, uint64_t offset, uint64_t memory, uint64_t memory_offset,
                       uint64_t size);
void bind_address_to_multicast(uint64_t handle, uint64_t offset, uint64_t address, uint64_t size);
void unbind_from_multicast(uint64_t handle, int device, uint64_t offset, uint64_t size);
// Before a kernel runs, so that it finds all that any process has bound.
void refresh_multicast_objects();
// As engine::Services has it.
uint64_t multicast_member(uint64_t address, uint32_t index, int device);

}  // namespace softwarp::device::virtual_memory
