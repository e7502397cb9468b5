// The atomics that the IR lacks: of 16 and 128 bits, and of vectors.
#include <atomic>

#include "engine/combine.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {
namespace {

template <class Cell>
Cell* resolve_cells(const WarpCall& call, uint32_t lane, size_t count = 1) {
  const auto size = static_cast<uint32_t>(count * sizeof(Cell));
  return reinterpret_cast<Cell*>(call.resolve(
      lane, call.instruction.space, call.in<uint64_t>(0)[lane], size, size, AccessKind::Atomic));
}

// Each register of a vector is one atomic step, as on the GPU.
template <class Cell, class Function>
void update_vector(const WarpCall& call, Function function) {
  const size_t count = call.instruction.results.size();
  for (const uint32_t lane : Lanes(call.mask)) {
    Cell* cells = resolve_cells<Cell>(call, lane, count);
    for (size_t i = 0; i < count; ++i) {
      const uint32_t operand = call.in<uint32_t>(i + 1)[lane];
      call.out<uint32_t>(i)[lane] =
          update_atomically(cells[i], [&](Cell old) { return function(old, operand); });
    }
  }
}

}  // namespace

void atomic_short_float(const WarpCall& call) {
  const ir::FloatFormat format = ir::format_of(static_cast<ir::ShortFloat>(call.instruction.index));
  const auto one = [&](uint16_t a, uint16_t b) -> uint32_t {
    return combine_short_floats(call.instruction.combine, format, a, b);
  };
  if (call.instruction.size == 2) return update_vector<uint16_t>(call, one);
  update_vector<uint32_t>(
      call, [&](uint32_t a, uint32_t b) { return one(a, b) | one(a >> 16, b >> 16) << 16; });
}

void atomic_add_singles(const WarpCall& call) {
  update_vector<uint32_t>(call, [](uint32_t a, uint32_t b) { return add_singles(a, b, true); });
}

void atomic_cas_16(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    auto seen = static_cast<uint16_t>(call.in<uint32_t>(1)[lane]);
    std::atomic_ref(*resolve_cells<uint16_t>(call, lane))
        .compare_exchange_strong(seen, static_cast<uint16_t>(call.in<uint32_t>(2)[lane]));
    call.out<uint32_t>(0)[lane] = seen;
  }
}

void atomic_128(const WarpCall& call) {
  using Wide = unsigned __int128;
  const bool compares = call.instruction.combine == ir::Combine::Cas;
  for (const uint32_t lane : Lanes(call.mask)) {
    const auto operand = [&](size_t low) {
      return call.in<uint64_t>(low)[lane] | Wide{call.in<uint64_t>(low + 1)[lane]} << 64;
    };
    Wide* cell = resolve_cells<Wide>(call, lane);
    const Wide replacement = operand(compares ? 3 : 1);
    Wide seen = operand(1);
    Wide expected = 0;
    do {
      expected = seen;
      seen = __sync_val_compare_and_swap(cell, expected, replacement);
    } while (!compares && seen != expected);
    call.out<uint64_t>(0)[lane] = static_cast<uint64_t>(seen);
    call.out<uint64_t>(1)[lane] = static_cast<uint64_t>(seen >> 64);
  }
}

}  // namespace softwarp::engine::intrinsics
