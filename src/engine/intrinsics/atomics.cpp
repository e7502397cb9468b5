// The atomics that the IR lacks: of 16 and 128 bits, and of vectors.
#include <atomic>

#include "engine/combine.h"
#include "engine/intrinsics/accessor.h"

namespace softwarp::engine::intrinsics {
namespace {

// Each register of a vector is one atomic step, as on the GPU.
template <class Cell, class Function>
void update_vector(const WarpCall& call, Function function) {
  const size_t count = call.instruction.options.count;
  Accessor target(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    auto* cells = reinterpret_cast<Cell*>(target(lane));
    for (size_t i = 0; i < count; ++i) {
      const uint32_t operand = call.in<uint32_t>(i + 1)[lane];
      call.out<uint32_t>(i)[lane] =
          update_atomically(cells[i], [&](Cell old) { return function(old, operand); });
    }
  }
}

}  // namespace

void atomic_short_float(const WarpCall& call) {
  const ir::FloatFormat format = ir::format_of(call.instruction.options.format);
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
  Accessor target(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    auto seen = static_cast<uint16_t>(call.in<uint32_t>(1)[lane]);
    std::atomic_ref(*reinterpret_cast<uint16_t*>(target(lane)))
        .compare_exchange_strong(seen, static_cast<uint16_t>(call.in<uint32_t>(2)[lane]));
    call.out<uint32_t>(0)[lane] = seen;
  }
}

void atomic_128(const WarpCall& call) {
  using Wide = unsigned __int128;
  const bool compares = call.instruction.combine == ir::Combine::Cas;
  Accessor target(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    const auto operand = [&](size_t low) {
      return call.in<uint64_t>(low)[lane] | Wide{call.in<uint64_t>(low + 1)[lane]} << 64;
    };
    auto* cell = reinterpret_cast<Wide*>(target(lane));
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
