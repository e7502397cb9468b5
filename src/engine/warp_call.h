// What an intrinsic sees of the warp that calls it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/launch.h"
#include "ir/ir.h"

namespace softwarp::engine {

class Block;

// for (uint32_t lane : Lanes(mask))
class Lanes {
 public:
  explicit Lanes(uint32_t mask) : mask_(mask) {}
  Lanes begin() const { return *this; }
  Lanes end() const { return Lanes(0); }
  uint32_t operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Lanes&) const = default;

 private:
  uint32_t mask_;
};

enum class AccessKind : uint8_t { Read, Write, Atomic };

// Operands and results are arrays of 32 lanes, of 4 or 8 bytes each and aligned to 64; a predicate
// is one uint32_t with a bit for each lane. Results never overlap operands. Every active lane of
// every result must be written, and the other lanes may be.
struct WarpCall {
  Block& block;
  const ir::Instruction& instruction;
  uint32_t warp;  // within the block
  uint32_t mask;  // the active lanes
  const void* const* operands;
  void* const* results;
  uint32_t pc;

  template <class T>
  const T* in(size_t index) const {
    return static_cast<const T*>(operands[index]);
  }
  template <class T>
  T* out(size_t index) const {
    return static_cast<T*>(results[index]);
  }

  const Launch& launch() const;
  Dim3 block_index() const;
  Dim3 thread_index(uint32_t lane) const;

  // Where `size` bytes are for the host. A bad or misaligned address faults. Local memory is
  // interleaved, so only read() and write() reach more than one word of it.
  std::byte* resolve(uint32_t lane, ir::Space space, uint64_t address, uint32_t size,
                     uint32_t alignment, AccessKind kind) const;
  // Contiguous memory that most likely holds an address. Observers hear nothing of its use.
  Span span_around(ir::Space space, uint64_t address, AccessKind kind) const;
  // The same, or none if an observer listens.
  Span unobserved_span(ir::Space space, uint64_t address, AccessKind kind) const;
  void read(uint32_t lane, ir::Space space, uint64_t address, void* to, uint32_t size) const;
  void write(uint32_t lane, ir::Space space, uint64_t address, const void* from,
             uint32_t size) const;

  // The blocks of a cluster share one host thread, so their common state needs no locks.
  uint32_t cluster_rank() const;
  // Marks the active lanes as arrived; a phase ends when all living threads have.
  void arrive_at_cluster_barrier() const;
  // The active lanes whose last arrival's phase has ended.
  uint32_t passed_cluster_barrier() const;

  // Ends the launch. It throws, so destructors run.
  [[noreturn]] void fault(FaultKind kind, uint32_t lane, const std::string& cause) const;
};

// WarpCall::resolve for many addresses that lie close together.
class Resolver {
 public:
  Resolver(const WarpCall& call, ir::Space space, AccessKind kind)
      : call_(call), space_(space), kind_(kind) {}

  std::byte* operator()(uint32_t lane, uint64_t address, uint32_t size, uint32_t alignment) {
    const auto is_inside = [&] {
      const uint64_t position = address - span_.begin;
      return position < span_.size && size <= span_.size - position &&
             (address & (alignment - 1)) == 0;
    };
    if (!is_inside()) [[unlikely]] {
      span_ = call_.unobserved_span(space_, address, kind_);
      if (!is_inside()) return call_.resolve(lane, space_, address, size, alignment, kind_);
    }
    return span_.host + (address - span_.begin);
  }

 private:
  const WarpCall& call_;
  ir::Space space_;
  AccessKind kind_;
  Span span_;
};

}  // namespace softwarp::engine
