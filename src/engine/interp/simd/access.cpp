// What reads the block: special registers, and loads and stores whose lanes all stay in one span.
// The rest go a lane at a time.
#include "engine/interp/simd/lanes.h"
#include "engine/schedule/block.h"
#include "ir/op_table.h"

namespace softwarp::engine::interp::SOFTWARP_ISA {
namespace {

constexpr Vector<int32_t> kLane = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                   16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

// Where the lanes go: lane i to base + offsets[i]. Inactive lanes go to `base`.
struct Reach {
  std::byte* base;
  Vector<int32_t> offsets;
};

template <class Address>
[[gnu::always_inline]] inline bool locate(const Code& code, const Frame& frame, uint32_t size,
                                          bool for_writing, Reach& reach) {
  const ir::Instruction& in = *code.instruction;
  const std::byte* lanes = frame.at(code.operands[0]);
  const auto lead = read<Address>(lanes + __builtin_ctz(frame.mask) * sizeof(Address));
  const Address address = lead + static_cast<Address>(in.offset);
  const Span span = frame.block->memory().likely_span(in.space, address, for_writing);
  const uint64_t position = address - span.begin;
  if (position >= span.size || size > span.size - position || (address & (size - 1))) return false;

  // Each lane must be within 2^30 bytes of the first, and inside the span.
  constexpr uint64_t kNear = 1 << 30;
  const uint64_t room = span.size - position - size;
  const auto below = static_cast<Address>(position < kNear ? position : kNear);
  const auto above = static_cast<Address>(room < kNear ? room : kNear);
  const Vector<Address> distance = read<Vector<Address>>(lanes) - lead;
  reach.offsets = blend(frame.mask, convert<int32_t>(distance), Vector<int32_t>(0));
  reach.base = span.host + position;
  return !((bits_of(distance + below > below + above) & frame.mask) |
           bits_of((reach.offsets & static_cast<int32_t>(size - 1)) != 0));
}

// Lane 0's offset if the active lanes are consecutive, whether or not it is one of them.
[[gnu::always_inline]] inline bool is_consecutive(const Reach& reach, uint32_t mask, int size,
                                                  int& start) {
  start = -__builtin_ctz(mask) * size;
  return !(bits_of(reach.offsets != kLane * size + start) & mask);
}

// Each half of the warp reads one element or a run of them, as in a block 16 threads wide.
template <class Element>
[[gnu::always_inline]] inline bool load_halves(const Reach& reach, Vector<Element>& elements) {
  using Half = Element __attribute__((ext_vector_type(16)));
  const int second = reach.offsets[16];
  const Vector<int32_t> within =
      reach.offsets - blend(0xffff0000, Vector<int32_t>(second), Vector<int32_t>(0));
  struct {
    Half low, high;
  } halves;
  if (!bits_of(within != 0))
    halves = {Half(read<Element>(reach.base)), Half(read<Element>(reach.base + second))};
  else if (!bits_of(within != (kLane & 15) * static_cast<int>(sizeof(Element))))
    halves = {read<Half>(reach.base), read<Half>(reach.base + second)};
  else
    return false;
  elements = cast<Vector<Element>>(halves);
  return true;
}

// A miss stalls the interpreter, as the next access is too many instructions away to overlap it.
template <class Element>
[[gnu::always_inline]] inline void prefetch_after(const std::byte* run) {
  constexpr size_t kRunsAhead = 3;
  constexpr size_t kRunSize = sizeof(Vector<Element>);
  for (size_t line = 0; line < kRunSize; line += 64)
    __builtin_prefetch(run + kRunsAhead * kRunSize + line);
}

// Without AVX-512, masked accesses exist only for these.
template <class Element>
constexpr bool kCanMask = sizeof(Element) >= 4;

// Single loads beat the gather instruction of most CPUs.
template <class Element>
[[gnu::always_inline]] inline Vector<Element> gather(const std::byte* base,
                                                     Vector<int32_t> offsets) {
  alignas(64) int32_t from[32];
  alignas(64) Element elements[32];
  __builtin_memcpy(from, &offsets, sizeof from);
  asm("" : "+m"(from));  // loads from the stack are cheaper than extractions
  for (int lane = 0; lane < 32; ++lane) elements[lane] = read<Element>(base + from[lane]);
  return read<Vector<Element>>(reinterpret_cast<std::byte*>(elements));
}

// Room for the largest vector of each lane.
struct Staging {
  alignas(64) std::byte bytes[32 * 64];
};

template <class Piece>
[[gnu::always_inline]] inline void move_pieces(const Reach& reach, uint32_t mask, uint32_t size,
                                               Staging& staging, bool is_store) {
  alignas(64) int32_t offsets[32];
  __builtin_memcpy(offsets, &reach.offsets, sizeof offsets);
  for (uint32_t at = 0; at < size; at += sizeof(Piece))
    for (uint32_t rest = mask; rest; rest &= rest - 1) {
      const int lane = __builtin_ctz(rest);
      auto* place = reinterpret_cast<volatile Piece*>(reach.base + offsets[lane] + at);
      auto* staged = reinterpret_cast<Piece*>(staging.bytes + lane * size + at);
      if (is_store)
        *place = *staged;
      else
        *staged = *place;
    }
}

// Moves each lane's vector in one piece, so that it does not tear.
[[gnu::always_inline]] inline void move_whole(const Reach& reach, uint32_t mask, uint32_t size,
                                              Staging& staging, bool is_store) {
  using Widest = uint64_t __attribute__((vector_size(16)));
  if (size >= 16) return move_pieces<Widest>(reach, mask, size, staging, is_store);
  if (size == 8) return move_pieces<uint64_t>(reach, mask, size, staging, is_store);
  if (size == 4) return move_pieces<uint32_t>(reach, mask, size, staging, is_store);
  move_pieces<uint16_t>(reach, mask, size, staging, is_store);
}

template <class Element>
[[gnu::flatten]] void run_whole_load(const Code& code, const Frame& frame) {
  const int count = code.result_count;
  Reach reach;
  if (!locate<uint64_t>(code, frame, sizeof(Element) * count, false, reach))
    return access_by_lanes(code, frame);
  const bool is_one_place = !bits_of(reach.offsets != 0);
  Staging staging;
  move_whole(reach, is_one_place ? 1 : ir::kAllLanes, sizeof(Element) * count, staging, false);
  for (int i = 0; i < count; ++i) {
    const auto* staged = reinterpret_cast<const Element*>(staging.bytes) + i;
    Vector<BitsOf<Element>> lanes = staged[0];
    if (!is_one_place) {
      alignas(64) BitsOf<Element> elements[32];
      for (int lane = 0; lane < 32; ++lane) elements[lane] = staged[lane * count];
      __builtin_memcpy(&lanes, elements, sizeof lanes);
    }
    set_result(code, frame, lanes, i);
  }
}

template <class Element>
[[gnu::flatten]] void run_whole_store(const Code& code, const Frame& frame) {
  const int count = code.operand_count - 1;
  Reach reach;
  if (!locate<uint64_t>(code, frame, sizeof(Element) * count, true, reach))
    return access_by_lanes(code, frame);
  Staging staging;
  for (int i = 0; i < count; ++i) {
    const auto* values = reinterpret_cast<const BitsOf<Element>*>(frame.at(code.operands[1 + i]));
    auto* staged = reinterpret_cast<Element*>(staging.bytes) + i;
    for (int lane = 0; lane < 32; ++lane) staged[lane * count] = static_cast<Element>(values[lane]);
  }
  move_whole(reach, frame.mask, sizeof(Element) * count, staging, true);
}

template <class Address, class Element>
[[gnu::flatten]] void run_load(const Code& code, const Frame& frame) {
  using Bits = BitsOf<Element>;
  Reach reach;
  if (!locate<Address>(code, frame, sizeof(Element) * code.result_count, false, reach))
    return access_by_lanes(code, frame);
  int start = 0;
  Vector<Element> elements{};
  if (!bits_of(reach.offsets != 0)) {
    for (int i = 0; i < code.result_count; ++i)
      set_result(code, frame, Vector<Bits>(read<Element>(reach.base + i * sizeof(Element))), i);
  } else if (code.result_count == 1 && is_consecutive(reach, frame.mask, sizeof(Element), start) &&
             (kCanMask<Element> || frame.mask == ir::kAllLanes)) {
    prefetch_after<Element>(reach.base);
    if (frame.mask == ir::kAllLanes)
      elements = read<Vector<Element>>(reach.base);
    else if constexpr (kCanMask<Element>)
      elements = __builtin_masked_load(cast<Mask>(frame.mask),
                                       reinterpret_cast<const Element*>(reach.base + start));
    set_result(code, frame, convert<Bits>(elements));
  } else if (code.result_count == 1 && load_halves<Element>(reach, elements)) {
    set_result(code, frame, convert<Bits>(elements));
  } else {
    for (int i = 0; i < code.result_count; ++i)
      set_result(code, frame,
                 convert<Bits>(gather<Element>(reach.base + i * sizeof(Element), reach.offsets)),
                 i);
  }
}

template <class Address, class Element>
[[gnu::flatten]] void run_store(const Code& code, const Frame& frame) {
  using Bits = BitsOf<Element>;
  const int count = code.operand_count - 1;
  Reach reach;
  if (!locate<Address>(code, frame, sizeof(Element) * count, true, reach))
    return access_by_lanes(code, frame);
  if (int start = 0; count == 1 && is_consecutive(reach, frame.mask, sizeof(Element), start)) {
    const Vector<Element> elements = convert<Element>(operand<Bits>(code, frame, 1));
    prefetch_after<Element>(reach.base);
    if (frame.mask == ir::kAllLanes) {
      __builtin_memcpy(reach.base, &elements, sizeof elements);
      return;
    }
    if constexpr (kCanMask<Element>)
      return __builtin_masked_store(cast<Mask>(frame.mask), elements,
                                    reinterpret_cast<Element*>(reach.base + start));
  }
  alignas(64) int32_t to[32];
  __builtin_memcpy(to, &reach.offsets, sizeof to);
  for (int i = 0; i < count; ++i) {
    const auto* values = reinterpret_cast<const Bits*>(frame.at(code.operands[1 + i]));
    for (uint32_t rest = frame.mask; rest; rest &= rest - 1) {
      const int lane = __builtin_ctz(rest);
      reinterpret_cast<Element*>(reach.base + to[lane])[i] = static_cast<Element>(values[lane]);
    }
  }
}

// One host thread runs a block, so its shared memory needs no locked instructions.
[[gnu::flatten]] void run_shared_add(const Code& code, const Frame& frame) {
  Reach reach;
  if (!locate<uint32_t>(code, frame, 4, true, reach)) return access_by_lanes(code, frame);
  alignas(64) int32_t to[32];
  alignas(64) uint32_t old[32] = {};
  __builtin_memcpy(to, &reach.offsets, sizeof to);
  const auto* values = reinterpret_cast<const uint32_t*>(frame.at(code.operands[1]));
  for (uint32_t rest = frame.mask; rest; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    auto* counter = reinterpret_cast<uint32_t*>(reach.base + to[lane]);
    old[lane] = *counter;
    *counter += values[lane];
  }
  if (code.result_count)
    set_result(code, frame, read<Vector<uint32_t>>(reinterpret_cast<std::byte*>(old)));
}

// When all lanes name the same words of their own stacks, each word is one vector.
[[gnu::flatten]] void run_local_words(const Code& code, const Frame& frame) {
  const bool is_load = code.op == ir::Op::Load;
  const uint32_t count = is_load ? code.result_count : code.operand_count - 1;
  const Vector<uint32_t> addresses = operand<uint32_t>(code, frame, 0);
  const uint32_t lead = addresses[__builtin_ctz(frame.mask)];
  const auto address = static_cast<uint32_t>(lead + code.instruction->offset);
  std::byte* line = frame.block->memory().local_line(frame.warp, address, 4 * count);
  if (!line || (bits_of(addresses != lead) & frame.mask)) return access_by_lanes(code, frame);
  for (int i = 0; i < static_cast<int>(count); ++i, line += kLocalLine) {
    const auto words = read<Vector<uint32_t>>(line);
    if (is_load) {
      set_result(code, frame, words, i);
    } else {
      const auto merged = blend(frame.mask, operand<uint32_t>(code, frame, 1 + i), words);
      __builtin_memcpy(line, &merged, sizeof merged);
    }
  }
}

// A parameter at a constant offset, which is how nearly all are read.
template <class Bits>
[[gnu::flatten]] void run_parameter(const Code& code, const Frame& frame) {
  const uint64_t offset = read<uint32_t>(frame.at(code.operands[0])) + code.instruction->offset;
  const BlockState& state = frame.block->state();
  if (offset >= state.parameters_size || sizeof(Bits) > state.parameters_size - offset ||
      offset % sizeof(Bits) != 0)
    return access_by_lanes(code, frame);
  set_result(code, frame, Vector<Bits>(read<Bits>(state.parameters + offset)));
}

template <class Bits>
[[gnu::flatten]] void run_special(const Code& code, const Frame& frame) {
  const ir::Special special = code.instruction->special;
  Vector<Bits> lanes = convert<Bits>(kLane);
  if (special <= ir::Special::ThreadZ)
    lanes = convert<Bits>(read<Vector<uint16_t>>(reinterpret_cast<const std::byte*>(
        frame.block->thread_indices(static_cast<int>(special), frame.warp))));
  else if (special != ir::Special::Lane)
    lanes = static_cast<Bits>(special == ir::Special::Warp
                                  ? frame.warp
                                  : frame.block->state().specials[static_cast<size_t>(special)]);
  set_result(code, frame, lanes);
}

template <class Element>
Handler handler_for(const ir::Instruction& in) {
  using Stored = std::make_unsigned_t<Element>;
  const bool is_load = in.op == ir::Op::Load;
  if (ir::must_not_tear(in)) return is_load ? run_whole_load<Element> : run_whole_store<Stored>;
  if (in.operands[0].width == ir::Width::B64)
    return is_load ? run_load<uint64_t, Element> : run_store<uint64_t, Stored>;
  return is_load ? run_load<uint32_t, Element> : run_store<uint32_t, Stored>;
}

}  // namespace

[[gnu::flatten]] Handler access_handler(const ir::Instruction& in) {
  if (in.op == ir::Op::ReadSpecial)
    return in.results[0].width == ir::Width::B64 ? run_special<uint64_t> : run_special<uint32_t>;
  const bool is_shared = in.space == ir::Space::Shared || in.space == ir::Space::Cluster;
  if (in.op == ir::Op::Atomic) {
    const bool is_count =
        in.combine == ir::Combine::Add && (in.type == ir::Type::U32 || in.type == ir::Type::S32);
    return is_count && is_shared ? run_shared_add : access_by_lanes;
  }
  if (in.space == ir::Space::Local) return in.size == 4 ? run_local_words : access_by_lanes;
  if (in.space == ir::Space::Param && in.operands[0].is_constant && in.results.size() == 1 &&
      in.size >= 4)
    return in.size == 4 ? run_parameter<uint32_t> : run_parameter<uint64_t>;
  const bool is_signed = in.type == ir::Type::S32;
  if (in.size == 1) return is_signed ? handler_for<int8_t>(in) : handler_for<uint8_t>(in);
  if (in.size == 2) return is_signed ? handler_for<int16_t>(in) : handler_for<uint16_t>(in);
  return in.size == 4 ? handler_for<uint32_t>(in) : handler_for<uint64_t>(in);
}

}  // namespace softwarp::engine::interp::SOFTWARP_ISA
