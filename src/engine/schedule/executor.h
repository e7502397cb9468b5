// What the scheduler asks of an engine. The scheduler decides which lanes run and who waits for
// whom; an engine holds the registers and runs the instructions in between.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/observer.h"
#include "engine/schedule/warp.h"

namespace softwarp::engine {

class Block;

// Why a path has stopped running.
enum class Stop : uint8_t {
  Moved,       // it has parted, or caught up with other lanes; the warp's paths may be new ones
  Looped,      // the same, after so many rounds of a loop that the launch may have been ended
  Accessed,    // under a schedule seed, it stands after a load, store or atomic
  Yielded,     // it stands after a Yield
  Spun,        // the same, and the engine has passed so many that other warps are due
  Collective,  // it stands at one that names lanes which are elsewhere
  Barrier,     // it stands at one
  Exit,
};

// A Barrier, and the values of its operands.
struct Arrival {
  const ir::Instruction& instruction;
  uint32_t number, threads, votes;
};

// Runs the warps of one block after another.
class Executor : public Registers {
 public:
  virtual void start_block() = 0;
  // While nobody waits, an engine may run all the `living` warps, through their plain barriers.
  // True if that has ended the block. If not, run() goes on to tell where each has stopped.
  virtual bool run_block(uint32_t /*living*/) { return false; }
  // In place of all that follows, an engine may run the block that has just started and the next
  // ones along x, `most` in all. Says how many it has run.
  virtual uint32_t run_row(uint32_t /*most*/) { return 0; }
  // Around all that follows.
  virtual void begin_turn() {}
  virtual void end_turn(bool /*has_ended*/) {}

  // Runs one of the warp's paths, for one instruction at least, and no further than `limit`.
  virtual Stop run(Warp& warp, Path& path, uint32_t limit) = 0;

  // For each lane of a path at a collective, the lanes that it names.
  virtual const uint32_t* members(uint32_t warp, const Path& path) const = 0;
  // Does the collectives at which these paths stand as one, and moves them on.
  virtual void meet(uint32_t warp, std::span<Path> paths) = 0;
  virtual Arrival arrival(uint32_t warp, const Path& path) const = 0;
  // Gives a path the result of the barrier at which it stands.
  virtual void pass_barrier(uint32_t warp, const Path& path, uint32_t votes) = 0;

  virtual const ir::Instruction& instruction(uint32_t pc) const = 0;
  virtual size_t memory_size() const = 0;
};

// The kernel of one launch, ready to run.
class Engine {
 public:
  virtual ~Engine() = default;

  // Gives the block an executor for this launch. It may have one from the last, with its buffers.
  virtual void equip(Block& block, std::unique_ptr<Executor>& executor) const = 0;
  // One thread has spent so long on some blocks.
  virtual void note_time(std::chrono::nanoseconds /*spent*/) const {}
};

}  // namespace softwarp::engine
