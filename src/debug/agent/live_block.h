// A block under the debugger: the memory, the registers and the calls of each of its threads.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "debug/agent/undo_log.h"
#include "debug/wire/messages.h"
#include "debug/wire/traced_code.h"
#include "engine/program.h"
#include "engine/schedule/block.h"

namespace softwarp::debug {

// What the agent keeps of a kernel.
struct AgentCode {
  AgentCode(const ptx::Program& program, size_t kernel);

  TracedCode traced;
  engine::Executable executable;
  // By pc: where a recursive call begins, and where it has come back.
  enum class Mark : uint8_t { None, Call, Return };
  std::vector<Mark> marks;
};

class LiveBlock {
 public:
  // Clears the registers and local memory of a block that has just started.
  LiveBlock(const AgentCode& code, engine::Block& block);

  uint64_t number() const { return number_; }
  engine::Block& block() const { return block_; }

  // The lanes are about to run this instruction.
  void advance(const engine::Step& step) {
    ++visits_[size_t{step.warp} * code_.traced.origins.size() + step.pc];
    if (code_.marks[step.pc] == AgentCode::Mark::Call) save_registers(step);
    if (code_.marks[step.pc] == AgentCode::Mark::Return) restore_registers(step);
  }

  // For a thread that stands at `pc`. These two throw Error.
  std::string read(uint32_t thread, uint32_t pc, uint64_t address, uint64_t size) const;
  void write(uint32_t thread, uint64_t address, std::string_view bytes, UndoLog& log);
  std::vector<Activation> activations(uint32_t thread, uint32_t pc) const;

 private:
  // A recursive call uses its caller's registers, and lowering saves only those that are live.
  struct Saved {
    uint64_t stack_pointer;
    uint32_t first_register;
    std::vector<uint64_t> values;
  };

  void save_registers(const engine::Step& step);
  void restore_registers(const engine::Step& step);
  std::span<const Saved> saved_by(uint32_t thread) const;
  uint64_t value_of(uint32_t thread, ir::Value value, uint32_t saved = 0) const;
  void set_register(uint32_t thread, ir::Value reg, uint64_t bits) const;
  ir::Value register_at(uint64_t address) const;
  BuiltIns built_ins(uint32_t thread, uint32_t pc) const;

  const AgentCode& code_;
  engine::Block& block_;
  uint64_t number_;
  std::vector<uint32_t> visits_;                  // by warp and pc
  std::map<uint32_t, std::vector<Saved>> saved_;  // by thread; the last may have returned
};

bool calls(const ir::Kernel& kernel, ir::Intrinsic intrinsic);

inline Triple triple(engine::Dim3 size) { return {size.x, size.y, size.z}; }

}  // namespace softwarp::debug
