// Runs a grid. This is all that the device layer needs of the engine.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "arch/tensor_sums.h"
#include "ir/ir.h"

namespace softwarp::engine {

class LogReaders;  // engine/event_log.h
class Observer;    // engine/observer.h
class Program;
class Services;  // engine/services.h

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

// Device addresses [begin, begin + size), which the engines reach at `host`.
struct Span {
  uint64_t begin = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
};

// For the lanes that take no part in a load.
inline constexpr uint64_t kGlobalMargin = 4096;

// The memory that kernels of one device may touch. Called from many threads at once.
class GlobalMemory {
 public:
  virtual ~GlobalMemory() = default;

  // A run of accessible addresses around `address`, or an empty span. Longer runs are faster. The
  // engines keep a span until the launch ends, so `host` must stay mapped even if it is freed.
  virtual Span find(uint64_t address, bool for_writing) = 0;
  // Whether the engines may read kGlobalMargin bytes before and after the span at `address`.
  virtual bool has_margins(uint64_t /*address*/) { return false; }
};

// Prepares a kernel for both engines, and holds its compiled code. Cheap until the first launch.
std::shared_ptr<Program> make_program(ir::Kernel kernel);
const ir::Kernel& kernel_of(const Program& program);

struct Launch {
  Program* program = nullptr;
  Dim3 grid, block, cluster;
  bool is_explicit_cluster = false;
  uint32_t dynamic_shared_size = 0;
  uint32_t stack_size = 1024;  // cudaLimitStackSize
  std::span<const std::byte> parameters;
  std::span<const std::byte> constants;  // the module's constant bank
  std::span<const uint64_t> variables;   // the address of each of the module's variables
  uint64_t grid_id = 0;
  uint64_t grid_workspace = 0;  // see ir::Special
  uint32_t sm_count = 1;
  uint32_t warps_per_sm = 64;
  uint32_t resident_blocks = 1;  // how many the GPU would keep alive at once
  arch::TensorSums tensor_sums;
  GlobalMemory* memory = nullptr;
  Services* services = nullptr;
  Observer* observer = nullptr;               // if set, the launch is interpreted
  LogReaders* log_readers = nullptr;          // for a kernel that logs events
  const std::atomic<bool>* cancel = nullptr;  // ends the launch, with FaultKind::Cancelled
};

enum class FaultKind : uint8_t {
  IllegalAddress,
  MisalignedAddress,
  InvalidAddressSpace,
  IllegalInstruction,
  Trap,
  Assert,
  StackOverflow,
  BadCallTarget,
  TensorMemoryLeak,
  Deadlock,
  Timeout,
  Cancelled,
  Unsupported,
  OutOfHostMemory
};

struct Fault {
  FaultKind kind;
  std::string message;  // the cause, with kernel, block, thread and source line
  uint32_t origin = 0;  // of the instruction, if one was the cause
};

// Runs the grid to its end, or to its first fault. The calling thread works on it beside the shared
// pool, so launches from different threads make progress independently. SOFTWARP_ENGINE,
// SOFTWARP_THREADS, SOFTWARP_TIMEOUT and SOFTWARP_SCHEDULE_SEED apply.
std::optional<Fault> run(const Launch& launch);

}  // namespace softwarp::engine
