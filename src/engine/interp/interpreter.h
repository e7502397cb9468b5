// The engine that runs decoded code, 32 lanes a dispatch.
#pragma once

#include <vector>

#include "engine/aligned_buffer.h"
#include "engine/interp/decoded.h"
#include "engine/schedule/executor.h"

namespace softwarp::engine::interp {

class Interpreter final : public Executor {
 public:
  // `watched` says of each instruction whether the launch's observer wants to hear of it.
  void configure(Block& block, const Decoded& decoded, const std::vector<bool>* watched);

  void start_block() override;
  Stop run(Warp& warp, Path& path, uint32_t limit) override;
  const uint32_t* members(uint32_t warp, const Path& path) const override;
  void meet(uint32_t warp, std::span<Path> paths) override;
  Arrival arrival(uint32_t warp, const Path& path) const override;
  void pass_barrier(uint32_t warp, const Path& path, uint32_t votes) override;
  const void* lanes(uint32_t warp, ir::Value value) const override;
  const ir::Instruction& instruction(uint32_t pc) const override {
    return *code_at(pc).instruction;
  }
  size_t memory_size() const override { return registers_.size(); }

  // For compiled code, which hands over warps and single instructions.
  std::byte* register_file(uint32_t warp) const {
    return registers_.data() + size_t{warp} * decoded_->register_file_size;
  }
  void set_lanes(uint32_t warp, uint32_t mask, ir::Value reg, const std::byte* from);
  // `values` holds the instruction's operands, kOperandStride apart, and gets its results. For an
  // intrinsic it holds a pointer to each of them.
  void execute(uint32_t pc, uint32_t warp, uint32_t mask, std::byte* values);

 private:
  // Careful runs tell others of each step, or stop after each access.
  template <bool kCareful>
  Stop interpret(Warp& warp, Path& path, uint32_t limit);
  void announce(const Code& code, const Frame& frame) const;
  void report_access(const Code& code, const Frame& frame) const;
  void report_done(uint32_t pc, uint32_t warp, uint32_t mask) const;
  bool names_absent_lanes(const Code& code, const Frame& frame) const;
  const Code& code_at(uint32_t pc) const { return decoded_->code[pc]; }
  Frame frame_of(uint32_t warp, uint32_t mask) const {
    return {{register_file(warp), decoded_->constants.data()}, block_, &scratch_, warp, mask};
  }

  Block* block_ = nullptr;
  const Decoded* decoded_ = nullptr;
  const std::vector<bool>* watched_ = nullptr;
  bool is_shuffled_ = false;
  uint32_t back_edges_per_stop_ = 0, back_edges_left_ = 0;
  AlignedBuffer registers_;
  mutable AlignedBuffer scratch_;
  std::vector<Place> call_places_;
};

class InterpreterEngine final : public Engine {
 public:
  InterpreterEngine(const Decoded& decoded, const Observer* observer);
  void equip(Block& block, std::unique_ptr<Executor>& executor) const override;

 private:
  const Decoded& decoded_;
  std::vector<bool> watched_;
};

}  // namespace softwarp::engine::interp
