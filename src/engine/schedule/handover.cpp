// Running warps in compiled code, and moving them between that and the interpreter.
#include <algorithm>
#include <cstring>

#include "engine/jit/variant.h"
#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"
#include "ir/op_table.h"

namespace softwarp::engine {
namespace {

using jit::Form;
using jit::PointKind;

uint64_t lane_value(const std::byte* lanes, ir::Width width, uint32_t lane) {
  if (width == ir::Width::B64) return reinterpret_cast<const uint64_t*>(lanes)[lane];
  if (width == ir::Width::B32) return reinterpret_cast<const uint32_t*>(lanes)[lane];
  return *reinterpret_cast<const uint32_t*>(lanes) >> lane & 1;
}

// `scalars` holds a base for each group, and then the wrap mask if the form has a jump.
void expand(const Form& form, ir::Width width, const uint64_t* scalars, std::byte* lanes) {
  if (width == ir::Width::Pred) {
    *reinterpret_cast<uint32_t*>(lanes) = scalars[0] & 1 ? ir::kAllLanes : 0;
    return;
  }
  const uint64_t wrapped = form.jump ? scalars[form.groups] : 0;
  uint64_t values[ir::kWarpSize];
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    values[lane] = scalars[lane * form.groups / ir::kWarpSize] + form.pattern[lane] +
                   (wrapped >> lane & 1 ? form.jump : 0);
  if (width == ir::Width::B64)
    std::ranges::copy(values, reinterpret_cast<uint64_t*>(lanes));
  else
    std::ranges::copy(values, reinterpret_cast<uint32_t*>(lanes));
}

// Fails if the living lanes do not have the form.
bool contract(const Form& form, ir::Width width, const std::byte* lanes, uint32_t live,
              uint64_t* scalars) {
  const auto base_of = [&](uint32_t lane) {
    return ir::constant(width, lane_value(lanes, width, lane) - form.pattern[lane]).bits;
  };
  std::fill_n(scalars, form.groups, base_of(*Lanes(live)));
  if (form.jump) scalars[form.groups] = 0;
  for (const uint32_t lane : Lanes(live))
    scalars[lane * form.groups / ir::kWarpSize] = base_of(lane);
  for (const uint32_t lane : Lanes(live))
    if (scalars[lane * form.groups / ir::kWarpSize] != base_of(lane) ||
        static_cast<uint32_t>(std::countr_zero(base_of(lane))) < form.zero_bits)
      return false;
  return true;
}

}  // namespace

// Takes other code only while no warp depends on the present one.
void Block::adopt_code(const jit::Compiled* code) {
  if (code == compiled_) return;
  if (has_paths_)
    for (const uint32_t warp : Lanes(living_warps_))
      if (warps_[warp].is_compiled) return;
  compiled_ = code;
  if (!code) return;
  BlockState& state = link_.state;
  state.frames = frames_.reserve(size_t{warp_count_} * code->image().frame_size);
  std::fill(state.spans + jit::kFirstMovingSlot, std::end(state.spans), Span());
  for (const jit::ParameterSpan& pointer : code->image().parameter_spans) {
    uint64_t address = 0;
    std::memcpy(&address, state.parameters + pointer.parameter_offset, sizeof address);
    state.spans[pointer.slot] = jit::usable_part(global_span(address, pointer.for_writing));
  }
}

// Exceptions cannot unwind compiled code, so a fault jumps over it.
uint32_t Block::call_compiled(uint32_t first, bool whole_block) {
  if (__builtin_setjmp(link_.escape)) std::rethrow_exception(std::exchange(compiled_fault_, {}));
  return compiled_->entry()(&link_.state, first, whole_block);
}

// The frame's registers are the instruction's operands and results, in order.
void Block::execute(const interp::Code& original, const interp::Frame& frame) {
  std::byte* values = frame.banks[interp::kRegisters];
  const size_t count = size_t{original.operand_count} + original.result_count;
  if (original.op == ir::Op::Call) {
    auto** pointers = reinterpret_cast<void**>(scratch(count * sizeof(void*)));
    for (size_t i = 0; i < count; ++i) pointers[i] = values + i * kOperandStride;
    return interp::call_intrinsic(original, frame, pointers);
  }
  while (call_places_.size() < count)
    call_places_.push_back({static_cast<uint32_t>(call_places_.size() * kOperandStride)});
  interp::Code code = original;
  code.operands = call_places_.data();
  code.results = call_places_.data() + code.operand_count;
  if (ir::is_access(code.op) && code.instruction->operands[0].width == ir::Width::B64) {
    const bool for_writing = code.op != ir::Op::Load;
    const uint64_t address = lane_value(values, ir::Width::B64, *Lanes(frame.mask));
    link_.state.spans[jit::moving_slot(code.pc, for_writing)] = jit::usable_part(
        span_around(code.instruction->space, address + code.instruction->offset, for_writing));
  }
  code.run(code, frame);
}

void Block::execute_for_compiled(BlockState* state, uint32_t warp, uint32_t mask, uint32_t pc,
                                 std::byte* values) {
  Link& link = *reinterpret_cast<Link*>(state);
  Block& block = *link.owner;
  try {
    return block.execute(block.code_at(pc), {{values, nullptr}, &block, warp, mask});
  } catch (...) {
    block.compiled_fault_ = std::current_exception();
  }
  __builtin_longjmp(link.escape, 1);
}

void Block::access_for_compiled(BlockState* state, uint32_t warp, uint32_t mask,
                                const jit::AffineAccess* access, std::byte* values) {
  const Block& block = *reinterpret_cast<Link*>(state)->owner;
  uint64_t scalars[jit::kMaxGroups + 1];
  std::memcpy(scalars, values, sizeof scalars);
  expand(access->form, block.code_at(access->pc).instruction->operands[0].width, scalars, values);
  execute_for_compiled(state, warp, mask, access->pc, values);
}

// Whether compiled code can take the barriers from here on by itself.
bool Block::is_all_compiled() const {
  if (!has_paths_) return true;
  for (const uint32_t warp : Lanes(living_warps_))
    if (!warps_[warp].is_compiled || warps_[warp].paths[0].wait != Wait::None) return false;
  return barriers_[0].arrivals == 0 && !has_polled_;
}

void Block::run_compiled_block() {
  const uint32_t stopped = call_compiled(0, true);
  if (stopped == jit::kBlockFinished) {
    living_warps_ = 0;
    return;
  }
  if (!has_paths_) make_paths();
  const uint32_t before = living_warps_;
  for (const uint32_t warp : Lanes(before)) {
    const WarpSlot& slot = link_.state.warps[warp];
    if (slot.live)
      warps_[warp].paths.assign(1, {compiled_->image().points[slot.point].pc, slot.live});
    else
      living_warps_ &= ~(1U << warp);
  }
  for (const uint32_t warp : Lanes(before))
    if (warp <= stopped || !link_.state.warps[warp].live) take_back(warp);
}

Block::Pause Block::run_compiled_warp(uint32_t warp) {
  call_compiled(warp, false);
  return take_back(warp);
}

// Makes paths of where compiled code has left a warp.
Block::Pause Block::take_back(uint32_t warp) {
  const WarpSlot& slot = link_.state.warps[warp];
  auto& paths = warps_[warp].paths;
  paths.clear();
  if (slot.live == 0) {
    exit_lanes(warp, ir::kAllLanes);
    return Pause::None;
  }
  const jit::Point& point = compiled_->image().points[slot.point];
  if (point.kind == PointKind::Handover) {
    leave_compiled(warp, point);
    return Pause::None;
  }
  if (point.kind == PointKind::Yield) {
    paths.push_back({point.pc, slot.live});
    return Pause::Polling;
  }
  paths.push_back({point.pc - 1, slot.live});
  if (point.kind == PointKind::PlainBarrier)
    wait_at_barrier(warp, paths[0], {0, 0, 0});
  else
    wait_at_barrier(warp, paths[0], link_.state.barrier_operands);
  return Pause::Blocked;
}

bool Block::enter_compiled(uint32_t warp) {
  const std::optional<uint32_t> number = compiled_->point_at(warps_[warp].paths[0].pc);
  if (!number) return false;
  const jit::Image& image = compiled_->image();
  const jit::Point& point = image.points[*number];
  WarpSlot& slot = link_.state.warps[warp];
  if (point.needs_all && slot.live != ir::kAllLanes) return false;
  std::byte* frame = link_.state.frames + size_t{warp} * image.frame_size;
  for (const jit::SavedRegister& saved : point.registers) {
    const ir::Width width = kernel().registers[saved.reg];
    const auto* from = static_cast<const std::byte*>(lanes(warp, {saved.reg, width, false}));
    const Form& form = image.forms[saved.form];
    if (form.groups == 0)
      std::memcpy(frame + saved.offset, from, interp::bytes_of(width));
    else if (!contract(form, width, from, slot.live,
                       reinterpret_cast<uint64_t*>(frame + saved.offset)))
      return false;
  }
  slot.point = *number;
  return warps_[warp].is_compiled = true;
}

void Block::leave_compiled(uint32_t warp, const jit::Point& point) {
  const jit::Image& image = compiled_->image();
  const std::byte* frame = link_.state.frames + size_t{warp} * image.frame_size;
  const interp::Frame own = frame_of(warp, 0);
  // Registers share places in the interpreter, so each path's lanes get only what they still read.
  for (const jit::PendingLanes& pending : point.pending) {
    const uint32_t mask = *reinterpret_cast<const uint32_t*>(frame + pending.offset);
    if (mask == 0) continue;
    warps_[warp].paths.push_back({pending.pc, mask});
    for (const jit::SavedRegister& saved : pending.registers) {
      const ir::Width width = kernel().registers[saved.reg];
      const Form& form = image.forms[saved.form];
      alignas(8) std::byte expanded[kOperandStride];
      const std::byte* from = frame + saved.offset;
      if (form.groups != 0) {
        expand(form, width, reinterpret_cast<const uint64_t*>(from), expanded);
        from = expanded;
      }
      interp::copy_lanes(own.at(decoded_->place_of({saved.reg, width, false})), from, width, mask);
    }
  }
  warps_[warp].is_compiled = false;
  warps_[warp].is_handed_over = true;
  if (grid_->stop) check_in(warp, warps_[warp].paths[0]);
  // Compiled code has already spun for long.
  if (Path& first = warps_[warp].paths[0];
      code_at(first.pc).op == ir::Op::Yield && !kernel().lock_step)
    first.wait = Wait::Yielded;
}

}  // namespace softwarp::engine
