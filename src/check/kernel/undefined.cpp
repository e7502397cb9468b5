#include "check/kernel/undefined.h"

#include <fmt/core.h>

#include "check/kernel/undefined_bits.h"

namespace softwarp::check {
namespace {

using engine::AccessKind;
using engine::Lanes;
using ir::Op;

uint64_t bits_of_bytes(uint32_t bytes) {
  uint64_t bits = 0;
  for (const uint32_t byte : Lanes(bytes)) bits |= uint64_t{0xff} << byte * 8;
  return bits;
}

uint32_t whole_bytes(uint64_t bits, uint32_t size) {
  uint32_t bytes = 0;
  for (uint32_t byte = 0; byte < size; ++byte) {
    bytes |= uint32_t{(bits >> byte * 8 & 0xff) == 0xff} << byte;
  }
  return bytes;
}

uint64_t position_of(const Visit& visit, const Contents& contents, uint32_t lane) {
  return visit.addresses[lane] + contents.thread_stride * visit.thread(lane);
}

bool is_plainly_written(const Visit& visit, const Contents& contents) {
  constexpr uint64_t kWorthTrying = 512;
  return visit.space != ir::Space::Local && visit.extent <= kWorthTrying &&
         contents.written.are_written(visit.lowest, visit.extent);
}

bool is_one_run(const Visit& visit) {
  if (visit.mask != ir::kAllLanes || visit.space == ir::Space::Local) return false;
  uint64_t differences = 0;
  for (uint64_t lane = 0; lane < ir::kWarpSize; ++lane) {
    differences |= visit.addresses[lane] ^ (visit.addresses[0] + lane * visit.size);
  }
  return differences == 0;
}

}  // namespace

uint32_t UndefinedValues::tainted_lanes(uint32_t warp, ir::Value value) const {
  if (value.is_constant || !has_any()) return 0;
  const auto& reg = tainted_[key_of(warp, value.reg())];
  return reg ? reg->lanes : 0;
}

UndefinedValues::Taint UndefinedValues::taint_of(uint32_t warp, ir::Value value,
                                                 uint32_t lane) const {
  if ((tainted_lanes(warp, value) >> lane & 1) == 0) return {};
  return tainted_[key_of(warp, value.reg())]->taints[lane];
}

void UndefinedValues::set(uint32_t warp, ir::Value value, uint32_t lane, const Taint& taint) {
  const uint64_t bits = ir::constant(value.width, taint.bits).bits;
  if (bits == 0) return clear(warp, value, 1U << lane);
  tainted_.resize(key_of(launch_.warps_per_block(), 0));
  auto& reg = tainted_[key_of(warp, value.reg())];
  if (!reg) reg = std::make_unique<Register>();
  if (reg->lanes == 0) ++tainted_registers_;
  reg->lanes |= 1U << lane;
  reg->taints[lane] = {bits, taint.birth};
}

void UndefinedValues::clear(uint32_t warp, ir::Value value, uint32_t mask) {
  if (tainted_lanes(warp, value) == 0) return;
  uint32_t& lanes = tainted_[key_of(warp, value.reg())]->lanes;
  lanes &= ~mask;
  if (lanes == 0) --tainted_registers_;
}

uint64_t UndefinedValues::value_of(uint32_t warp, ir::Value value, uint32_t lane) const {
  if (value.is_constant) return value.bits;
  const void* lanes = registers_.lanes(warp, value);
  if (value.width == ir::Width::Pred) return *static_cast<const uint32_t*>(lanes) >> lane & 1;
  return value.width == ir::Width::B32 ? static_cast<const uint32_t*>(lanes)[lane]
                                       : static_cast<const uint64_t*>(lanes)[lane];
}

void UndefinedValues::before(const engine::Step& step) {
  const ir::Instruction& instruction = step.instruction;
  const uint8_t traits = ir::traits_of(instruction);
  uint32_t tainted = 0;
  for (const ir::Value operand : instruction.operands) {
    tainted |= tainted_lanes(step.warp, operand) & step.mask;
  }
  uint32_t computed = 0;
  if ((traits & ir::kCollective) != 0) {
    clear(step.warp, offered(), step.mask);
    for (const uint32_t lane : Lanes(instruction.operands.size() > 1 ? tainted : 0)) {
      set(step.warp, offered(), lane, taint_of(step.warp, instruction.operands[1], lane));
    }
  } else if (tainted == 0) {
    // Nothing to follow.
  } else if (instruction.op == Op::Branch) {
    demand(step, instruction.operands[0], "decides a branch");
  } else if (is_access(instruction.op)) {
    demand(step, instruction.operands[0], "is part of an address");
    if (instruction.op == Op::Atomic) {
      demand(step, instruction.operands.back(), "goes into an atomic operation");
    }
  } else if (traits == ir::kPure) {
    computed = tainted;
    for (const uint32_t lane : Lanes(tainted)) {
      const Taint taint = compute(step, lane);
      for (const ir::Value result : instruction.results) set(step.warp, result, lane, taint);
    }
  }
  for (const ir::Value result : instruction.results) {
    clear(step.warp, result, step.mask & ~computed);
  }
}

UndefinedValues::Taint UndefinedValues::compute(const engine::Step& step, uint32_t lane) const {
  const ir::Instruction& instruction = step.instruction;
  const auto& operands = instruction.operands;
  if (instruction.op == Op::Select && taint_of(step.warp, operands[0], lane).bits == 0) {
    return taint_of(step.warp, operands[value_of(step.warp, operands[0], lane) != 0 ? 1 : 2], lane);
  }
  Taint result;
  std::array<PartlyKnown, 2> known{};
  for (size_t i = operands.size(); i-- > 0;) {
    const Taint taint = taint_of(step.warp, operands[i], lane);
    if (taint.bits != 0) result.birth = taint.birth;
    if (i < known.size()) known[i] = {value_of(step.warp, operands[i], lane), taint.bits};
  }
  result.bits = undefined_bits(instruction, known[0], known[1]);
  if (!only_moves_bits(instruction)) {
    result.birth.is_computed = true;
    result.birth.may_be_padding = false;
  }
  return result;
}

void UndefinedValues::demand(const engine::Step& step, ir::Value value, const char* use) {
  for (const uint32_t lane : Lanes(tainted_lanes(step.warp, value) & step.mask)) {
    report(taint_of(step.warp, value, lane).birth, step, use);
  }
  clear(step.warp, value, step.mask);
}

void UndefinedValues::exchange(std::span<const engine::Step> steps, const uint32_t* sources,
                               const uint32_t* members) {
  const uint32_t warp = steps[0].warp;
  const uint32_t offering = tainted_lanes(warp, offered());
  uint32_t present = 0;
  for (const engine::Step& step : steps) present |= step.mask;
  for (const engine::Step& step : steps) {
    const ir::Instruction& instruction = step.instruction;
    if (instruction.results.empty() || (offering == 0 && instruction.op != Op::Shuffle)) continue;
    for (const uint32_t lane : Lanes(step.mask)) {
      const uint32_t group = (members[lane] & present) | 1U << lane;
      const uint32_t source = sources[lane] % ir::kWarpSize;
      const uint32_t read = instruction.op == Op::Shuffle ? 1U << source : group;
      if ((read & ~group) != 0) {
        const auto thread = static_cast<uint16_t>(warp * ir::kWarpSize + lane);
        set(warp, instruction.results[0], lane,
            {~uint64_t{0}, {source, instruction.origin, thread}});
      } else if ((read & offering) != 0) {
        Taint taint = taint_of(warp, offered(), *Lanes(read & offering));
        if (instruction.op != Op::Shuffle) {
          taint.bits = instruction.op == Op::Ballot ? read & offering : ~uint64_t{0};
          taint.birth.is_computed = true;
        }
        set(warp, instruction.results[0], lane, taint);
      }
    }
  }
  clear(warp, offered(), present);
}

void UndefinedValues::visit(const Visit& visit, const Contents& contents) {
  const Op op = visit.step.instruction.op;
  if (op == Op::Store) return store(visit, contents);
  if (op == Op::Call) return copy(visit, contents);
  if (contents.written.is_all_written()) return;
  if (op == Op::Load) return load(visit, contents);
  update(visit, contents);
}

Birth UndefinedValues::birth_at(const Visit& visit, const Contents& contents, uint32_t lane,
                                uint32_t bytes) const {
  const uint64_t position = position_of(visit, contents, lane);
  const uint32_t first = std::countr_zero(bytes);
  if (contents.births != nullptr) {
    const auto earlier = contents.births->find((position + first) / 4);
    if (earlier != contents.births->end()) return earlier->second;
  }
  constexpr uint64_t kLongestPadding = 64;
  Birth birth{visit.addresses[lane] + first, visit.step.instruction.origin,
              static_cast<uint16_t>(visit.thread(lane)), visit.space};
  const uint64_t before = std::min(position, kLongestPadding);
  birth.may_be_padding =
      bytes != low_bits(visit.size) ||
      (launch_.facts->site_at(visit.step.pc).has_peers &&
       contents.written.count_written(position - before, before + kLongestPadding) != 0);
  return birth;
}

void UndefinedValues::load(const Visit& visit, const Contents& contents) {
  if (is_plainly_written(visit, contents)) return;
  const ir::Instruction& instruction = visit.step.instruction;
  for (const uint32_t lane : Lanes(visit.mask)) {
    uint32_t bytes = contents.written.unwritten(position_of(visit, contents, lane), visit.size);
    if (bytes == 0) continue;
    const Birth birth = birth_at(visit, contents, lane, bytes);
    for (const ir::Value result : instruction.results) {
      set(visit.step.warp, result, lane,
          {bits_of_bytes(bytes & low_bits(instruction.size)), birth});
      bytes >>= instruction.size;
    }
  }
}

void UndefinedValues::store(const Visit& visit, const Contents& contents) {
  const ir::Instruction& instruction = visit.step.instruction;
  const std::span elements = std::span(instruction.operands).subspan(1);
  uint32_t tainted = 0;
  for (const ir::Value element : elements) tainted |= tainted_lanes(visit.step.warp, element);
  tainted &= visit.mask;
  if (tainted == 0 && (contents.written.is_all_written() || is_plainly_written(visit, contents)))
    return;
  if (tainted == 0 && is_one_run(visit)) {
    return contents.written.mark(visit.addresses[0], uint64_t{visit.size} * ir::kWarpSize);
  }
  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t position = position_of(visit, contents, lane);
    uint32_t bytes = 0;
    std::optional<Birth> birth;
    for (size_t i = 0; i < elements.size() && (tainted >> lane & 1) != 0; ++i) {
      const Taint taint = taint_of(visit.step.warp, elements[i], lane);
      if ((taint.bits & bits_of_bytes(low_bits(instruction.size))) == 0) continue;
      bytes |= whole_bytes(taint.bits, instruction.size) << i * instruction.size;
      if (!birth || taint.birth.is_computed) birth = taint.birth;
    }
    if (birth && contents.births != nullptr) {
      for (const uint32_t byte : Lanes(bytes)) (*contents.births)[(position + byte) / 4] = *birth;
    } else if (birth &&
               (birth->is_computed || (!birth->may_be_padding && bytes == low_bits(visit.size)))) {
      report(*birth, visit.step, "is stored in global memory");
      bytes = 0;
    }
    contents.written.assign(position, visit.size, bytes);
  }
}

void UndefinedValues::update(const Visit& visit, const Contents& contents) {
  if (is_plainly_written(visit, contents)) return;
  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t position = position_of(visit, contents, lane);
    const uint32_t bytes = contents.written.unwritten(position, visit.size);
    if (bytes == 0) continue;
    const ir::Instruction& instruction = visit.step.instruction;
    const Birth birth = birth_at(visit, contents, lane, bytes);
    if (instruction.combine == ir::Combine::Exchange) {
      for (const ir::Value result : instruction.results) {
        set(visit.step.warp, result, lane, {bits_of_bytes(bytes), birth});
      }
    } else if (bytes == low_bits(visit.size)) {
      report(birth, visit.step, "is updated atomically");
    }
    contents.written.assign(position, visit.size, 0);
  }
}

// What an intrinsic writes is defined, unless cp.async goes on to read nothing but unwritten bytes.
void UndefinedValues::copy(const Visit& visit, const Contents& contents) {
  const uint32_t lane = *Lanes(visit.mask);
  const uint64_t position = position_of(visit, contents, lane);
  const bool is_copy = info_of(visit.step.instruction).role == ir::Role::Copy;
  if (visit.kind != AccessKind::Read) {
    contents.written.mark(position, visit.size);
    if (is_copy) copy_target_.emplace(contents, position);
  } else if (is_copy && copy_target_) {
    const auto [target, start] = *copy_target_;
    copy_target_.reset();
    if (target.births == nullptr || contents.written.count_written(position, visit.size) != 0)
      return;
    target.written.mark(start, visit.size, false);
    for (uint32_t byte = 0; byte < visit.size; byte += 4) {
      (*target.births)[(start + byte) / 4] = birth_at(visit, contents, lane, low_bits(visit.size));
    }
  }
}

void UndefinedValues::report(const Birth& birth, const engine::Step& step, const char* use) {
  const bool is_shuffle = birth.space == ir::Space::Generic;
  const Kind kind = is_shuffle ? Kind::BadWarpMask : Kind::Uninitialized;
  launch_.note(kind, birth.origin, birth.origin, [&](Finding& finding) {
    const std::string thread = launch_.thread_name(block_, birth.thread);
    const Object* object =
        birth.space == ir::Space::Global ? launch_.objects.global_at(birth.address) : nullptr;
    if (is_shuffle) {
      finding.message =
          fmt::format("{} shuffles from lane {}, which takes no part, and the undefined value {}",
                      thread, birth.address, use);
      finding.fix =
          "Let all 32 lanes shuffle, the spare ones with a neutral value, or use the result only "
          "if its source lane is in the mask.";
    } else {
      finding.message =
          fmt::format("{} reads {}, which nothing has written, and the value {}", thread,
                      launch_.byte_name(birth.space, birth.address, object), use);
      finding.fix = object != nullptr
                        ? "Fill the memory first, with cudaMemset, cudaMemcpy or a kernel."
                        : "Write every element that is read: this memory does not start as zeros.";
    }
    const KernelFacts& facts = *launch_.facts;
    finding.places.push_back(facts.place(birth.origin, is_shuffle ? "shuffle" : "read"));
    if (facts.identity_of(birth.origin) != facts.identity_of(step.instruction.origin)) {
      finding.places.push_back(facts.place(step.instruction.origin, "used"));
      finding.places.back().is_context = true;
    }
    if (object != nullptr) object->region->add_context(finding);
  });
}

}  // namespace softwarp::check
