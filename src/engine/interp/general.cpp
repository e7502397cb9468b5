// Addresses, fences and intrinsics.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "engine/interp/decoded.h"
#include "engine/schedule/block.h"
#include "engine/warp_call.h"
#include "ir/intrinsic.h"
#include "support/host/float_control.h"

namespace softwarp::engine {

namespace intrinsics {
#define SOFTWARP_INTRINSIC(name, ...) void name(const WarpCall&);
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC
}  // namespace intrinsics

namespace interp {
namespace {

constexpr void (*kIntrinsics[])(const WarpCall&) = {
#define SOFTWARP_INTRINSIC(name, ...) intrinsics::name,
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC
    nullptr};

template <class T, class Function>
void set_lanes(std::byte* to, uint32_t mask, const Function& value_of) {
  T* __restrict lanes = reinterpret_cast<T*>(to);
  if (mask == ir::kAllLanes)
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) lanes[lane] = value_of(lane);
  else
    for (const uint32_t lane : Lanes(mask)) lanes[lane] = value_of(lane);
}

template <class Function>
void set_result(const Code& code, const Frame& frame, const Function& value_of) {
  if (code.instruction->results[0].width == ir::Width::B64)
    set_lanes<uint64_t>(frame.at(code.results[0]), frame.mask, value_of);
  else
    set_lanes<uint32_t>(frame.at(code.results[0]), frame.mask, value_of);
}

void set_uniform(const Code& code, const Frame& frame, uint64_t value) {
  set_result(code, frame, [=](uint32_t) { return value; });
}

void address_of(const Code& code, const Frame& frame) {
  const ir::Symbol& symbol = frame.block->kernel().symbols[code.instruction->index];
  set_uniform(code, frame,
              symbol.space == ir::Space::Global ? frame.block->state().variables[symbol.location]
                                                : symbol.location);
}

void active_mask(const Code& code, const Frame& frame) { set_uniform(code, frame, frame.mask); }

void first_lane(const Code& code, const Frame& frame) {
  const std::byte* lanes = frame.at(code.operands[0]);
  const auto* words = reinterpret_cast<const uint32_t*>(lanes);
  const uint32_t lane = *Lanes(frame.mask);
  const ir::Width width = code.instruction->results[0].width;
  if (width == ir::Width::Pred) {
    const uint32_t all = *words >> lane & 1 ? ir::kAllLanes : 0;
    copy_lanes(frame.at(code.results[0]), reinterpret_cast<const std::byte*>(&all), width,
               frame.mask);
  } else {
    set_uniform(
        code, frame,
        width == ir::Width::B32 ? words[lane] : reinterpret_cast<const uint64_t*>(lanes)[lane]);
  }
}

void fence(const Code& code, const Frame&) {
  if (code.instruction->scope >= ir::Scope::Device)
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

void run_intrinsic(const Code& code, const Frame& frame) {
  const size_t count = code.operand_count + code.result_count;
  std::byte* spare =
      frame.scratch->reserve(code.result_count * kOperandStride + count * sizeof(void*));
  auto** pointers = reinterpret_cast<void**>(spare + code.result_count * kOperandStride);
  void** results = pointers + code.operand_count;
  for (size_t i = 0; i < code.operand_count; ++i) pointers[i] = frame.at(code.operands[i]);
  for (size_t i = 0; i < code.result_count; ++i) results[i] = spare + i * kOperandStride;

  call_intrinsic(code, frame, pointers);

  for (size_t i = 0; i < code.result_count; ++i)
    copy_lanes(frame.at(code.results[i]), spare + i * kOperandStride,
               code.instruction->results[i].width, frame.mask);
}

}  // namespace

void call_intrinsic(const Code& code, const Frame& frame, void* const* values) {
  const ir::Instruction& in = *code.instruction;
  std::optional<host::DefaultFloatControl> keeps_denormals;
  if (frame.block->kernel().flushes_denormals) keeps_denormals.emplace();
  kIntrinsics[static_cast<size_t>(in.intrinsic)](
      {*frame.block, in, frame.warp, frame.mask, values, values + code.operand_count, code.pc});
}

void copy_lanes(std::byte* to, const std::byte* from, ir::Width width, uint32_t mask) {
  const auto* words = reinterpret_cast<const uint32_t*>(from);
  const auto* pairs = reinterpret_cast<const uint64_t*>(from);
  if (width == ir::Width::B64)
    set_lanes<uint64_t>(to, mask, [=](uint32_t lane) { return pairs[lane]; });
  else if (width == ir::Width::B32)
    set_lanes<uint32_t>(to, mask, [=](uint32_t lane) { return words[lane]; });
  else
    *reinterpret_cast<uint32_t*>(to) ^= (*reinterpret_cast<uint32_t*>(to) ^ *words) & mask;
}

Handler general_handler(const ir::Instruction& instruction) {
  switch (instruction.op) {
    case ir::Op::AddressOf:
      return address_of;
    case ir::Op::ActiveMask:
      return active_mask;
    case ir::Op::FirstLane:
      return first_lane;
    case ir::Op::Fence:
      return fence;
    case ir::Op::Call:
      return run_intrinsic;
    default:
      return nullptr;
  }
}

}  // namespace interp
}  // namespace softwarp::engine
