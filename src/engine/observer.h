// The facts that the interpreter reports about a launch. Observers judge them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/launch.h"
#include "engine/warp_call.h"
#include "ir/ir.h"
#include "ir/signature.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::engine {

// Some lanes of a warp at one instruction.
struct Step {
  const ir::Instruction& instruction;
  uint32_t pc;  // the instruction's number, counting through the kernel's blocks in order
  uint32_t warp;
  uint32_t mask;
};

// One warp-wide access, reported before it happens, even if it is about to fault. A generic access
// is reported once for each space that its lanes reach. An intrinsic reports a lane at a time.
struct Access {
  ir::Space space;  // never Generic
  AccessKind kind;
  uint32_t size;
  uint32_t mask;
  const uint64_t* addresses;  // for each lane, in `space`
  uint8_t operand = 0;        // that the addresses come from, or ir::kNoOperand
};

// A use of tensor memory, reported before it happens. It may reach beyond the last column.
struct CellAccess {
  enum class Kind : uint8_t { Read, Write, Update, Allocate, Release };

  Kind kind;
  uint32_t lane;  // of the thread that asks for it
  uint32_t rank;  // of the block whose memory it is
  ir::Cells cells;
  uint8_t operand = ir::kNoOperand;  // that names the cells
};

// The values of a block's registers.
class Registers {
 public:
  virtual ~Registers() = default;
  // Laid out as an intrinsic's operands are. Constants of the kernel's instructions work too.
  virtual const void* lanes(uint32_t warp, ir::Value value) const = 0;
};

// Watches one block, from one host thread at a time. Destroyed when the block ends or is abandoned.
class BlockObserver {
 public:
  virtual ~BlockObserver() = default;

  // Lanes start a basic block.
  virtual void enter(uint32_t /*basic_block*/, uint32_t /*warp*/, uint32_t /*mask*/) {}
  // Around each instruction for which Observer::watches holds. Terminators have no after().
  virtual void before(const Step&) {}
  virtual void after(const Step&) {}
  virtual void access(const Step&, const Access&) {}
  virtual void access_cells(const Step&, const CellAccess&) {}
  virtual void branch(const Step&, uint32_t /*taken*/) {}
  virtual void exit(const Step&) {}
  // All the lanes that meet in a collective, or at a barrier (arrivals included), as it completes.
  virtual void warp_meeting(std::span<const Step>) {}
  virtual void barrier_meeting(uint32_t /*number*/, std::span<const Step>) {}
  // Nothing in the block can move; these lanes wait.
  virtual void deadlock(std::span<const Step>) {}

  // While the observer has this set, before() comes for the other instructions too.
  bool sees_everything = false;
};

// Some clusters of a grid, numbered as blocks are. A block that is in no cluster is one by itself.
struct Portion {
  struct Run {
    uint64_t first, count;
  };
  std::vector<Run> runs;    // none is empty
  bool is_observed = true;  // if not, they run as they would without an observer
};

// Watches one launch. Blocks begin on many threads, unless wants_one_thread().
class Observer {
 public:
  virtual ~Observer() = default;

  // `kernel` is what runs: the lowered code in execution order, not optimised.
  virtual void begin(const Launch& launch, const ir::Kernel& kernel) = 0;
  // After begin(), an observer may run the launch in a way of its own. If it says that it has, no
  // block begins, and the launch ends without a fault.
  virtual bool run_instead() { return false; }
  virtual bool wants_one_thread() const { return false; }
  virtual bool watches(const ir::Instruction&) const { return false; }
  // May give nothing, to leave the block unwatched.
  virtual std::unique_ptr<BlockObserver> begin_block(Dim3 index, const Registers& registers) = 0;
  // Where no block waits for another, the observer may have the grid run in portions, one after
  // another, until it gives none. Together they hold each cluster once. With none at all, the grid
  // runs whole.
  virtual std::optional<Portion> next_portion() { return std::nullopt; }
  virtual void end(const std::optional<Fault>&) {}
};

}  // namespace softwarp::engine
