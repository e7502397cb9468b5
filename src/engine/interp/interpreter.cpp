#include "engine/interp/interpreter.h"

#include "engine/interp/collectives.h"
#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"
#include "engine/schedule/tracer.h"
#include "engine/settings.h"
#include "ir/op_table.h"

namespace softwarp::engine::interp {
namespace {

constexpr uint32_t kBackEdgesPerStop = 2048;

template <class T = uint32_t>
T* operand(const Code& code, const Frame& frame, int index) {
  return reinterpret_cast<T*>(frame.at(code.operands[index]));
}

Step step_of(const Code& code, const Frame& frame) {
  return {*code.instruction, code.pc, frame.warp, frame.mask};
}

[[noreturn]] void trap(const Code& code, const Frame& frame) {
  constexpr std::pair<FaultKind, const char*> kTraps[] = {
      {FaultKind::Trap, "trap"},
      {FaultKind::StackOverflow, "stack overflow (cudaLimitStackSize sets the size)"},
      {FaultKind::BadCallTarget, "call of an address that is no function"}};
  const auto& [kind, cause] = kTraps[static_cast<size_t>(code.instruction->trap)];
  frame.block->fault(kind, {code.pc, frame.warp, *Lanes(frame.mask)}, cause);
}

}  // namespace

InterpreterEngine::InterpreterEngine(const Decoded& decoded, const Observer* observer)
    : decoded_(decoded) {
  if (observer)
    for (const Code& code : decoded.code) watched_.push_back(observer->watches(*code.instruction));
}

void InterpreterEngine::equip(Block& block, std::unique_ptr<Executor>& executor) const {
  if (!dynamic_cast<Interpreter*>(executor.get())) executor = std::make_unique<Interpreter>();
  static_cast<Interpreter&>(*executor).configure(block, decoded_, &watched_);
}

void Interpreter::configure(Block& block, const Decoded& decoded,
                            const std::vector<bool>* watched) {
  block_ = &block;
  decoded_ = &decoded;
  watched_ = watched;
  is_shuffled_ = block.grid().random != nullptr;
  back_edges_left_ = back_edges_per_stop_ =
      settings().engine == EngineChoice::Alternating ? 2 : kBackEdgesPerStop;
}

void Interpreter::start_block() {
  registers_.reserve(size_t{block_->grid().warps_per_block} * decoded_->register_file_size);
}

Stop Interpreter::run(Warp& warp, Path& path, uint32_t limit) {
  if (is_shuffled_ || block_->is_watched()) return interpret<true>(warp, path, limit);
  return interpret<false>(warp, path, limit);
}

template <bool kCareful>
Stop Interpreter::interpret(Warp& warp, Path& path, uint32_t limit) {
  const Frame frame = frame_of(warp.number, path.mask);
  const Code* const all = decoded_->code.data();
  BlockObserver* const observer = kCareful ? block_->observer() : nullptr;
  for (const Code* code = all + path.pc;;) {
    if constexpr (kCareful) {
      announce(*code, frame);
      if (code->run) {
        const bool is_access = ir::is_access(code->op);
        if (is_access && block_->is_watched()) report_access(*code, frame);
        code->run(*code, frame);
        report_done(code->pc, frame.warp, frame.mask);
        path.pc = code->pc + 1;
        if (is_access && is_shuffled_ && code->instruction->space != ir::Space::Param)
          return Stop::Accessed;
        ++code;
        continue;
      }
    } else {
      for (; code->run; ++code) code->run(*code, frame);
    }

    uint32_t next = code->targets[0];
    if (code->op == ir::Op::Branch) {
      const uint32_t taken = *operand(*code, frame, 0) & frame.mask;
      if (observer) observer->branch(step_of(*code, frame), taken);
      if (taken == 0) {
        next = code->targets[1];
      } else if (taken != frame.mask) {
        path = {next, taken};
        warp.paths.push_back({code->targets[1], frame.mask & ~taken});
        return Stop::Moved;
      }
    } else if (code->op == ir::Op::Jump) {
      if (next <= code->pc && --back_edges_left_ == 0) {
        back_edges_left_ = back_edges_per_stop_;
        path.pc = next;
        return Stop::Looped;
      }
    } else {
      path.pc = code->pc;
      if (code->op == ir::Op::Barrier) return Stop::Barrier;
      if (code->op == ir::Op::Trap) trap(*code, frame);
      if (code->op == ir::Op::Exit) {
        if (observer) observer->exit(step_of(*code, frame));
        return Stop::Exit;
      }
      if (code->op == ir::Op::Yield) {
        if (kCareful) report_done(code->pc, frame.warp, frame.mask);
        ++path.pc;
        return Stop::Yielded;
      }
      if (names_absent_lanes(*code, frame)) return Stop::Collective;
      meet(frame.warp, {&path, 1});
      next = path.pc;
    }
    if (next >= limit) {
      path.pc = next;
      return Stop::Moved;
    }
    code = all + next;
  }
}

[[gnu::always_inline]] inline void Interpreter::announce(const Code& code,
                                                         const Frame& frame) const {
  if (Tracer* tracer = block_->tracer()) tracer->before(*block_, step_of(code, frame));
  BlockObserver* observer = block_->observer();
  if (!observer) return;
  if (code.starts_block) observer->enter(code.basic_block, frame.warp, frame.mask);
  if ((*watched_)[code.pc] || observer->sees_everything) observer->before(step_of(code, frame));
}

[[gnu::always_inline]] inline void Interpreter::report_done(uint32_t pc, uint32_t warp,
                                                            uint32_t mask) const {
  if (block_->observer() && (*watched_)[pc])
    block_->observer()->after({instruction(pc), pc, warp, mask});
}

void Interpreter::report_access(const Code& code, const Frame& frame) const {
  using enum ir::Space;
  const ir::Instruction& in = *code.instruction;
  uint64_t addresses[ir::kWarpSize];
  const int64_t offset = in.offset;
  if (in.operands[0].width == ir::Width::B64) {
    const uint64_t* bases = operand<uint64_t>(code, frame, 0);
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) addresses[lane] = bases[lane] + offset;
  } else {
    const uint32_t* bases = operand(code, frame, 0);
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      addresses[lane] = static_cast<uint32_t>(bases[lane] + offset);
  }

  uint32_t masks[static_cast<size_t>(Param) + 1] = {};
  const auto is_all_global = [&] {
    uint64_t in_windows = 0;
    for (const uint64_t address : addresses)
      in_windows |= uint64_t{address >> 35 == ir::window_of(Shared) >> 35};
    return in_windows == 0;
  };
  if (in.space != Generic && in.space != Global && in.space != Cluster)
    masks[static_cast<size_t>(in.space)] = frame.mask;
  else if (in.space != Cluster && is_all_global())
    masks[static_cast<size_t>(Global)] = frame.mask;
  else
    for (const uint32_t lane : Lanes(frame.mask)) {
      const auto [space, address] =
          classify(in.space, addresses[lane], block_->state().shared_base());
      addresses[lane] = address;
      masks[static_cast<size_t>(space)] |= 1U << lane;
    }
  for (size_t space = 0; space < std::size(masks); ++space)
    if (masks[space])
      block_->report(step_of(code, frame), {static_cast<ir::Space>(space), access_kind(in.op),
                                            ir::access_size(in), masks[space], addresses});
}

bool Interpreter::names_absent_lanes(const Code& code, const Frame& frame) const {
  const uint32_t absent = block_->state().warps[frame.warp].live & ~frame.mask;
  if (!absent || (code.instruction->flags & ir::kActiveOnly) || block_->kernel().lock_step)
    return false;
  const uint32_t* members = operand(code, frame, 0);
  uint32_t named = 0;
  for (const uint32_t lane : Lanes(frame.mask)) named |= members[lane];
  return (absent & named) != 0;
}

const uint32_t* Interpreter::members(uint32_t warp, const Path& path) const {
  return operand(code_at(path.pc), frame_of(warp, path.mask), 0);
}

void Interpreter::meet(uint32_t warp, std::span<Path> paths) {
  if (BlockObserver* observer = block_->observer()) {
    std::vector<Step> steps;
    for (const Path& path : paths)
      steps.push_back({instruction(path.pc), path.pc, warp, path.mask});
    observer->warp_meeting(steps);
  }
  Offers offers;
  for (const Path& path : paths) offers.add(code_at(path.pc), frame_of(warp, path.mask));
  for (Path& path : paths) {
    offers.deliver(code_at(path.pc), frame_of(warp, path.mask));
    report_done(path.pc++, warp, path.mask);
  }
}

Arrival Interpreter::arrival(uint32_t warp, const Path& path) const {
  const Code& code = code_at(path.pc);
  const Frame frame = frame_of(warp, path.mask);
  const uint32_t lane = *Lanes(path.mask);
  return {*code.instruction, operand(code, frame, 0)[lane], operand(code, frame, 1)[lane],
          code.operand_count > 2 ? *operand(code, frame, 2) : 0};
}

void Interpreter::pass_barrier(uint32_t warp, const Path& path, uint32_t votes) {
  if (const Code& code = code_at(path.pc); code.result_count) {
    auto* results = reinterpret_cast<uint32_t*>(frame_of(warp, path.mask).at(code.results[0]));
    for (const uint32_t lane : Lanes(path.mask)) results[lane] = votes;
  }
  report_done(path.pc, warp, path.mask);
}

const void* Interpreter::lanes(uint32_t warp, ir::Value value) const {
  return frame_of(warp, 0).at(decoded_->place_of(value));
}

void Interpreter::set_lanes(uint32_t warp, uint32_t mask, ir::Value reg, const std::byte* from) {
  copy_lanes(frame_of(warp, mask).at(decoded_->place_of(reg)), from, reg.width, mask);
}

void Interpreter::execute(uint32_t pc, uint32_t warp, uint32_t mask, std::byte* values) {
  const Frame frame{{values, nullptr}, block_, &scratch_, warp, mask};
  const Code& original = code_at(pc);
  const size_t count = size_t{original.operand_count} + original.result_count;
  if (original.op == ir::Op::Trap) trap(original, frame);
  if (original.op == ir::Op::Call)
    return call_intrinsic(original, frame, reinterpret_cast<void* const*>(values));
  while (call_places_.size() < count)
    call_places_.push_back({static_cast<uint32_t>(call_places_.size() * kOperandStride)});
  Code code = original;
  code.operands = call_places_.data();
  code.results = call_places_.data() + code.operand_count;
  code.run(code, frame);
}

}  // namespace softwarp::engine::interp
