// Any load, store or atomic: the reference for the faster paths, and where faults are found.
#include <atomic>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/combine.h"
#include "engine/interp/decoded.h"
#include "engine/schedule/block.h"
#include "ir/op_table.h"

namespace softwarp::engine::interp {
namespace {

uint64_t get(const Frame& frame, Place place, ir::Width width, uint32_t lane) {
  if (width == ir::Width::B64) return reinterpret_cast<const uint64_t*>(frame.at(place))[lane];
  return reinterpret_cast<const uint32_t*>(frame.at(place))[lane];
}

void set(const Frame& frame, Place place, ir::Width width, uint32_t lane, uint64_t value) {
  if (width == ir::Width::B64)
    reinterpret_cast<uint64_t*>(frame.at(place))[lane] = value;
  else
    reinterpret_cast<uint32_t*>(frame.at(place))[lane] = value;
}

template <class Action>
auto with_element(uint32_t size, std::byte* at, const Action& action) {
  if (size == 1) return action(*reinterpret_cast<uint8_t*>(at));
  if (size == 2) return action(*reinterpret_cast<uint16_t*>(at));
  if (size == 4) return action(*reinterpret_cast<uint32_t*>(at));
  return action(*reinterpret_cast<uint64_t*>(at));
}

uint64_t add_f64(uint64_t old, uint64_t value, bool is_global) {
  // The adder in the memory system passes a NaN on without making it quiet.
  if (is_global && std::isnan(std::bit_cast<double>(value))) return value;
  if (is_global && std::isnan(std::bit_cast<double>(old))) return old;
  return add_doubles(old, value);
}

template <class T>
T update(const ir::Instruction& in, T& cell, T value, T expected, bool is_global) {
  const auto next = [&](T old) -> T {
    if (in.combine != ir::Combine::Add || !ir::is_float(in.type))
      return combine(in.combine, old, value, expected);
    return sizeof(T) == 4 ? add_singles(old, value, is_global) : add_f64(old, value, is_global);
  };
  // One host thread runs a cluster, so only global memory needs locked instructions.
  if (!is_global) return std::exchange(cell, next(cell));
  if (in.combine == ir::Combine::Add && !ir::is_float(in.type))
    return std::atomic_ref(cell).fetch_add(value);
  return update_atomically(cell, next);
}

void transfer(const Code& code, const Frame& frame, uint32_t lane, BlockMemory::Target target) {
  const ir::Instruction& in = *code.instruction;
  const ir::Width width = ir::width_of(in.type);
  const bool is_split = target.space == ir::Space::Local;
  const int count = in.op == ir::Op::Load ? code.result_count : code.operand_count - 1;
  for (int i = 0; i < count; ++i) {
    // An access is aligned to its size, so one of several words starts on a word.
    std::byte* at = target.host + (is_split ? local_position(0, i * in.size) : i * in.size);
    const uint32_t size = is_split && in.size == 8 ? 4 : in.size;
    auto* high_word = reinterpret_cast<uint32_t*>(at + kLocalLine);
    if (in.op == ir::Op::Store) {
      const uint64_t value = get(frame, code.operands[1 + i], width, lane);
      with_element(size, at, [&](auto& cell) {
        std::atomic_ref(cell).store(value, std::memory_order_release);
      });
      if (size != in.size) *high_word = value >> 32;
      continue;
    }
    uint64_t value =
        with_element(size, at, [](auto& cell) -> uint64_t { return std::atomic_ref(cell).load(); });
    if (size != in.size) value |= uint64_t{*high_word} << 32;
    if (const int unused = 64 - 8 * in.size; ir::is_signed(in.type))
      value = static_cast<int64_t>(value << unused) >> unused;
    set(frame, code.results[i], width, lane, value);
  }
}

// With AVX, an aligned move of 16 bytes is atomic.
void copy_whole(std::byte* to, std::byte* from, uint32_t size) {
  using Whole = uint64_t __attribute__((vector_size(16)));
  for (uint32_t at = 0; at + sizeof(Whole) <= size; at += sizeof(Whole))
    *reinterpret_cast<volatile Whole*>(to + at) = *reinterpret_cast<volatile Whole*>(from + at);
  if (size >= sizeof(Whole)) return;
  const uint64_t bits =
      with_element(size, from, [](auto& cell) -> uint64_t { return std::atomic_ref(cell).load(); });
  with_element(size, to,
               [&](auto& cell) { std::atomic_ref(cell).store(bits, std::memory_order_release); });
}

void transfer_whole(const Code& code, const Frame& frame, uint32_t lane, std::byte* host,
                    uint32_t size) {
  alignas(16) std::byte copy[64];
  if (code.op == ir::Op::Load) copy_whole(copy, host, size);
  transfer(code, frame, lane, {copy, ir::Space::Global});
  if (code.op == ir::Op::Store) copy_whole(host, copy, size);
}

}  // namespace

void access_by_lanes(const Code& code, const Frame& frame) {
  const ir::Instruction& in = *code.instruction;
  const ir::Width width = ir::width_of(in.type);
  const uint32_t size = ir::access_size(in);
  for (const uint32_t lane : Lanes(frame.mask)) {
    const ir::Width address_width = in.operands[0].width;
    const uint64_t address =
        ir::constant(address_width, get(frame, code.operands[0], address_width, lane) + in.offset)
            .bits;
    const BlockMemory::Target target = frame.block->resolve(
        {code.pc, frame.warp, lane}, in.space, address, size, size, access_kind(in.op));
    if (in.op != ir::Op::Atomic) {
      if (target.space == ir::Space::Global && ir::must_not_tear(in))
        transfer_whole(code, frame, lane, target.host, size);
      else
        transfer(code, frame, lane, target);
      continue;
    }
    const uint64_t value = get(frame, code.operands[code.operand_count - 1], width, lane);
    const uint64_t expected = get(frame, code.operands[1], width, lane);
    const uint64_t old = with_integer(in.type, [&]<class T>(T) -> uint64_t {
      return update<T>(in, *reinterpret_cast<T*>(target.host), value, expected,
                       target.space == ir::Space::Global);
    });
    if (code.result_count) set(frame, code.results[0], width, lane, old);
  }
}

}  // namespace softwarp::engine::interp
