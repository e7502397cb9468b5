// Memory pools: allocations and frees that take their place in a stream's order.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "device/base/device.h"
#include "device/memory/memory.h"
#include "device/memory/shared_file.h"
#include "device/stream/stream.h"

namespace softwarp::device {

class Pool : public std::enable_shared_from_this<Pool> {
 public:
  // The results are in Handles<Pool>.
  static Pool* create(const CUmemPoolProps& properties);
  static Pool* import_descriptor(int descriptor);
  static std::shared_ptr<Pool> default_for(const CUmemLocation& location, CUmemAllocationType type);
  static std::shared_ptr<Pool> current_for(const CUmemLocation& location, CUmemAllocationType type);

  explicit Pool(const CUmemPoolProps& properties);

  const CUmemPoolProps& properties() const { return properties_; }
  void make_current(const CUmemLocation& location, CUmemAllocationType type);
  // Drops the handle. What is allocated stays until it is freed.
  void destroy();

  uint64_t allocate(uint64_t size, Stream& stream);
  // Frees in the stream's order or, without a stream, at once. False if no pool has the address.
  static bool free(uint64_t address, Stream* stream);
  static bool owns(uint64_t address);
  void trim(uint64_t bytes_to_keep);

  uint64_t attribute(CUmemPool_attribute which);
  void set_attribute(CUmemPool_attribute which, uint64_t value);
  void set_access(std::span<const CUmemAccessDesc> requests);
  CUmemAccess_flags access_of(const CUmemLocation& location);

  int export_descriptor() const;
  static CUmemPoolPtrExportData export_pointer(uint64_t address);
  uint64_t import_pointer(const CUmemPoolPtrExportData& data);

 private:
  struct Block;
  using BlockPointer = std::shared_ptr<Block>;
  struct State;
  static State& state();

  BlockPointer reuse(uint64_t size, const Stream& stream);
  BlockPointer make_block(uint64_t size);
  void map_block(Block& block, MemoryKind kind);
  uint64_t lend(const BlockPointer& block, uint64_t size);
  bool holds_too_much() const;
  void release(Block& block);
  void release_idle(uint64_t bytes_to_keep);
  uint64_t reserved() const;

  const CUmemPoolProps properties_;
  MemoryKind kind_ = MemoryKind::Pool;
  int device_ = 0;
  bool is_default_ = false;
  bool is_imported_ = false;
  SharedFile file_;  // if the pool can be exported

  // One lock guards the rest, for all pools.
  std::multimap<uint64_t, BlockPointer> freed_;  // by size
  std::array<Access, kMaxDevices> access_{};
  std::array<bool, 3> reuse_policies_{true, true, true};
  uint64_t release_threshold_ = 0;
  uint64_t held_ = 0;  // in blocks, used or not
  uint64_t kept_ = 0;  // released early, but still counted as reserved
  uint64_t used_ = 0;
  uint64_t most_reserved_ = 0;
  uint64_t most_used_ = 0;
};

}  // namespace softwarp::device
