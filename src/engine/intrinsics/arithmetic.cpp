// Rare per-thread arithmetic, and the atomics that the IR lacks.
#include <atomic>
#include <bit>
#include <cmath>

#include "engine/warp_call.h"
#include "ir/number_format.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Combine;
using ir::FloatFormat;

FloatFormat short_format(const WarpCall& call) {
  return ir::format_of(static_cast<ir::ShortFloat>(call.instruction.index));
}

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
      const std::atomic_ref<Cell> cell(cells[i]);
      const uint32_t operand = call.in<uint32_t>(i + 1)[lane];
      Cell old = cell.load(std::memory_order_relaxed);
      while (!cell.compare_exchange_weak(old, static_cast<Cell>(function(old, operand)))) {
      }
      call.out<uint32_t>(i)[lane] = old;
    }
  }
}

uint32_t combine_codes(Combine combine, FloatFormat format, uint32_t a_code, uint32_t b_code) {
  const double a = ir::decode(format, a_code);
  const double b = ir::decode(format, b_code);
  double result = a + b;
  if (combine != Combine::Add) {
    const bool is_less = a < b || (a == b && std::signbit(a));
    result = std::isnan(b) || (!std::isnan(a) && is_less == (combine == Combine::Min)) ? a : b;
  }
  return std::isnan(result) ? format.nan() : ir::encode(format, result, ir::Rounding::Nearest);
}

uint32_t flush(uint32_t bits) {
  return (bits & ir::kSingle.infinity()) == 0 ? bits & ir::kSingle.sign() : bits;
}

uint32_t nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  constexpr uint32_t kNotFound = ~0U;
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return kNotFound;
}

}  // namespace

void round_to_short_float(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint32_t>(0)[lane] =
        ir::encode(short_format(call), call.in<double>(0)[lane], call.instruction.rounding);
  }
}

void find_nth_set(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint32_t>(0)[lane] =
        nth_set(call.in<uint32_t>(0)[lane], call.in<uint32_t>(1)[lane], call.in<int32_t>(2)[lane]);
  }
}

void atomic_short_float(const WarpCall& call) {
  const auto one = [&](uint32_t a, uint32_t b) {
    return combine_codes(call.instruction.combine, short_format(call), a & 0xffff, b & 0xffff);
  };
  if (call.instruction.size == 2) return update_vector<uint16_t>(call, one);
  update_vector<uint32_t>(
      call, [&](uint32_t a, uint32_t b) { return one(a, b) | one(a >> 16, b >> 16) << 16; });
}

void atomic_add_singles(const WarpCall& call) {
  update_vector<uint32_t>(call, [](uint32_t a, uint32_t b) -> uint32_t {
    const float sum = std::bit_cast<float>(flush(a)) + std::bit_cast<float>(flush(b));
    return std::isnan(sum) ? ir::kSingle.nan() : flush(std::bit_cast<uint32_t>(sum));
  });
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
  const bool compares = call.instruction.combine == Combine::Cas;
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
