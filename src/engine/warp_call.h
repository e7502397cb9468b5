// What an intrinsic sees of the warp that calls it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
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

using ir::AccessKind;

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

  // Contiguous memory that most likely holds an address. Observers hear nothing of its use.
  Span span_around(ir::Space space, uint64_t address, AccessKind kind) const;

  // The blocks of a cluster share one host thread, so their common state needs no locks.
  uint32_t cluster_rank() const;
  // Marks the active lanes as arrived; a phase ends when all living threads have.
  void arrive_at_cluster_barrier() const;
  // The active lanes whose last arrival's phase has ended.
  uint32_t passed_cluster_barrier() const;
  // The first block of a cluster that has not started, and now never will.
  std::optional<Dim3> cancel_cluster() const;

  // Ends the launch. It throws, so destructors run.
  [[noreturn]] void fault(FaultKind kind, uint32_t lane, const std::string& cause) const;

  // For intrinsics::Accessor, which knows what the intrinsic's row allows. Where `size` bytes are
  // for the host, within one word in local memory. A bad or misaligned address faults.
  std::byte* resolve(uint32_t lane, ir::Space space, uint64_t address, uint32_t size,
                     uint32_t alignment, AccessKind kind, uint8_t operand) const;
  // As span_around, or none if an observer listens.
  Span unobserved_span(ir::Space space, uint64_t address, AccessKind kind) const;
};

}  // namespace softwarp::engine
