// Values that nothing defined: loaded from unwritten memory, shuffled from an absent lane, or read
// from a register that was never set.
//
// Correct programs load such values and drop them, so they are followed, bit by bit, through
// registers and through shared, local and tensor memory. They are reported when they decide a
// branch, an address or an atomic operation, or are stored in global memory.
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "check/kernel/state/rule.h"
#include "check/kernel/values/cells.h"
#include "check/kernel/values/copies.h"
#include "check/kernel/values/matrices.h"
#include "check/kernel/values/taints.h"
#include "check/kernel/values/undefined_bits.h"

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

bool is_plainly_written(const Visit& visit) {
  constexpr uint64_t kWorthTrying = 512;
  return visit.space != ir::Space::Local && visit.extent <= kWorthTrying &&
         visit.contents.written->are_written(visit.lowest, visit.extent);
}

bool is_one_run(const Visit& visit) {
  if (visit.mask != ir::kAllLanes || visit.space == ir::Space::Local) return false;
  uint64_t differences = 0;
  for (uint64_t lane = 0; lane < ir::kWarpSize; ++lane) {
    differences |= visit.addresses[lane] ^ (visit.addresses[0] + lane * visit.size);
  }
  return differences == 0;
}

// A swap that puts some bits into the word that it found, as a store of less than a byte must.
bool inserts_bits(const SsaCode& code, const ir::Instruction& swap) {
  if (info_of(swap).cost != ir::CostClass::Access ||
      !info_of(swap).options.contains(ir::Option::combine) || swap.combine != ir::Combine::Cas) {
    return false;
  }
  const auto only_widens = [](const ir::Instruction& step) {
    return step.op == Op::Move || step.op == Op::Convert ||
           (step.op == Op::And && step.operands[1] == ir::constant(ir::Width::B32, 0xffff));
  };
  const auto maker_of = [&](ir::Value value) {
    const ir::Instruction* maker = code.values.producer(value);
    while (maker != nullptr && only_widens(*maker))
      maker = code.values.producer(maker->operands[0]);
    return maker;
  };
  const ir::Instruction* join = maker_of(swap.operands.back());
  return join != nullptr && join->op == Op::Or &&
         std::ranges::any_of(join->operands, [&](ir::Value part) {
           return maker_of(part) != nullptr && maker_of(part)->op == Op::And;
         });
}

class Uninitialized final : public Rule {
 public:
  static constexpr Stage kStage = Stage::First;
  static constexpr bool kIsScreened = true;

  struct Common {
    explicit Common(const LaunchState& launch) : code(launch.plan->code()) {}

    // Asked only of unwritten memory, which is rare.
    bool has_bit_inserts() {
      std::call_once(has_looked, [&] {
        has_inserts = std::ranges::any_of(code.places, [&](const auto& place) {
          const auto [instruction, block] = place;
          return inserts_bits(code, *instruction);
        });
      });
      return has_inserts;
    }

    const SsaCode& code;
    std::once_flag has_looked;
    bool has_inserts = false;
  };

  Uninitialized(BlockState& block, Common& common);

  static bool watches(const Common&, const ir::Instruction& instruction) {
    return info_of(instruction).cost == ir::CostClass::Tensor;
  }
  void before(const engine::Step& step) override;
  void after(const engine::Step& step) override;
  void visit(const Visit& visit) override;
  void access_cells(const engine::Step& step, const engine::CellAccess& access) override {
    cells_.access(step, access);
  }
  void meet_in_warp(std::span<const engine::Step> steps) override;

 private:
  // Holds what each lane has offered to a collective that is not yet complete.
  ir::Value offered() const { return taints_.spare(); }

  Taint compute(const engine::Step& step, uint32_t lane) const;
  void demand(const engine::Step& step, ir::Value value, const char* use);
  void demand_operands(const engine::Step& step);
  Source source_of_load(const Visit& visit, uint32_t lane, uint32_t bytes) const;
  void load(const Visit& visit);
  void store(const Visit& visit);
  void update(const Visit& visit);
  void visit_intrinsic(const Visit& visit);
  void move_row(const Visit& visit);
  void copy(const Visit& visit);
  void report(const Source& source, const engine::Step& step, const char* use);

  Common& common_;
  Taints taints_;
  UndefinedFactors factors_;
  UndefinedCells cells_{block_, taints_};
  CopiedBytes copied_;
  std::optional<std::pair<Contents, uint64_t>> copy_target_;
};

Uninitialized::Uninitialized(BlockState& block, Common& common)
    : Rule(block), common_(common), taints_(block) {
  for (const auto& [value, origin] : block.facts().unset_registers) {
    for (uint32_t thread = 0; thread < launch_.threads_per_block(); ++thread) {
      const Source source{.origin = origin,
                          .thread = static_cast<uint16_t>(thread),
                          .kind = Source::Kind::Register,
                          .may_be_padding = true};
      taints_.set(thread / ir::kWarpSize, value, thread % ir::kWarpSize, {~uint64_t{0}, source});
    }
  }
}

void Uninitialized::after(const engine::Step& step) {
  if (step.instruction.op != Op::Call) return;
  if (info_of(step.instruction).cost == ir::CostClass::Tensor)
    factors_.multiply(step, block_, taints_);
  copied_.start();
}

void Uninitialized::before(const engine::Step& step) {
  if (!taints_.has_any()) return;
  const ir::Instruction& instruction = step.instruction;
  const uint8_t traits = ir::traits_of(instruction);
  uint32_t tainted = 0;
  for (const ir::Value operand : instruction.operands) {
    tainted |= taints_.lanes_of(step.warp, operand) & step.mask;
  }
  uint32_t computed = 0;
  if ((traits & ir::kCollective) != 0) {
    taints_.clear(step.warp, offered(), step.mask);
    for (const uint32_t lane : Lanes(instruction.operands.size() > 1 ? tainted : 0)) {
      taints_.set(step.warp, offered(), lane, taints_.of(step.warp, instruction.operands[1], lane));
    }
  } else if (tainted == 0) {
    // Nothing to follow.
  } else if (instruction.op == Op::Branch) {
    demand(step, instruction.operands[0], "decides a branch");
  } else if (info_of(instruction).cost == ir::CostClass::Access) {
    demand_operands(step);
  } else if (traits == ir::kPure) {
    computed = tainted;
    for (const uint32_t lane : Lanes(tainted)) {
      const Taint taint = compute(step, lane);
      for (const ir::Value result : instruction.results)
        taints_.set(step.warp, result, lane, taint);
    }
  }
  for (const ir::Value result : instruction.results) {
    taints_.clear(step.warp, result, step.mask & ~computed);
  }
}

Taint Uninitialized::compute(const engine::Step& step, uint32_t lane) const {
  const ir::Instruction& instruction = step.instruction;
  const auto& operands = instruction.operands;
  if (instruction.op == Op::Select && taints_.of(step.warp, operands[0], lane).bits == 0) {
    return taints_.of(step.warp,
                      operands[block_.value_of(step.warp, operands[0], lane) != 0 ? 1 : 2], lane);
  }
  Taint result;
  std::array<PartlyKnown, 2> known{};
  for (size_t i = operands.size(); i-- > 0;) {
    const Taint taint = taints_.of(step.warp, operands[i], lane);
    if (taint.bits != 0) result.source = taint.source;
    if (i < known.size()) known[i] = {block_.value_of(step.warp, operands[i], lane), taint.bits};
  }
  result.bits = undefined_bits(instruction, known[0], known[1]);
  if (!only_moves_bits(instruction, known[1].value)) {
    result.source.is_computed = true;
    result.source.may_be_padding = false;
  }
  return result;
}

void Uninitialized::demand_operands(const engine::Step& step) {
  const ir::Instruction& access = step.instruction;
  const ir::Signature signature = signature_of(access);
  // Only some lanes give the rows of a matrix, and a copy of no bytes needs no source.
  if (access.op == Op::Call && (info_of(access).role != ir::Role::Immediate ||
                                (ir::traits_of(access) & ir::kWholeWarp) != 0))
    return;
  for (size_t i = 0; i < access.operands.size(); ++i) {
    if (signature.at(i)->is_address()) demand(step, access.operands[i], "is part of an address");
  }
  if (signature.touches(AccessKind::Atomic))
    demand(step, access.operands.back(), "goes into an atomic operation");
}

void Uninitialized::demand(const engine::Step& step, ir::Value value, const char* use) {
  for (const uint32_t lane : Lanes(taints_.lanes_of(step.warp, value) & step.mask)) {
    const Source source = taints_.of(step.warp, value, lane).source;
    // Compilers do compute with unset registers where the outcome cannot matter.
    if (source.kind != Source::Kind::Register || step.instruction.op == Op::Atomic)
      report(source, step, use);
  }
  taints_.clear(step.warp, value, step.mask);
}

void Uninitialized::meet_in_warp(std::span<const engine::Step> steps) {
  const uint32_t warp = steps[0].warp;
  const auto& [members, sources] = block_.collectives[warp];
  const uint32_t offering = taints_.lanes_of(warp, offered());
  uint32_t present = 0;
  for (const engine::Step& step : steps) present |= step.mask;
  for (const engine::Step& step : steps) {
    const ir::Instruction& instruction = step.instruction;
    if (instruction.results.empty() || (offering == 0 && instruction.op != Op::Shuffle)) continue;
    for (const uint32_t lane : Lanes(step.mask)) {
      const uint32_t group = (members[lane] & present) | 1U << lane;
      const uint32_t from = sources[lane] % ir::kWarpSize;
      const uint32_t read = instruction.op == Op::Shuffle ? 1U << from : group;
      if ((read & ~group) != 0) {
        const auto thread = static_cast<uint16_t>(warp * ir::kWarpSize + lane);
        taints_.set(warp, instruction.results[0], lane,
                    {~uint64_t{0}, {from, instruction.origin, thread, {}, Source::Kind::Shuffle}});
      } else if ((read & offering) != 0) {
        Taint taint = taints_.of(warp, offered(), *Lanes(read & offering));
        if (instruction.op != Op::Shuffle) {
          taint.bits = instruction.op == Op::Ballot ? read & offering : ~uint64_t{0};
          taint.source.is_computed = true;
        }
        taints_.set(warp, instruction.results[0], lane, taint);
      }
    }
  }
  taints_.clear(warp, offered(), present);
}

void Uninitialized::visit(const Visit& visit) {
  const Op op = visit.site.op;
  if (op == Op::Store) return store(visit);
  if (op == Op::Call) return visit_intrinsic(visit);
  if (visit.contents.written->is_all_written()) return;
  if (op == Op::Load) return load(visit);
  update(visit);
}

Source Uninitialized::source_of_load(const Visit& visit, uint32_t lane, uint32_t bytes) const {
  Source source = source_at(visit, lane, std::countr_zero(bytes));
  const bool begins_here = source.kind == Source::Kind::Memory && source.space == visit.space &&
                           source.address == visit.addresses[lane] + std::countr_zero(bytes) &&
                           !source.is_computed;
  if (!begins_here) return source;
  constexpr uint64_t kLongestPadding = 64;
  const uint64_t position = visit.position(lane), before = std::min(position, kLongestPadding);
  source.may_be_padding =
      bytes != low_bits(visit.size) ||
      (visit.site.has_peers &&
       visit.contents.written->count_written(position - before, before + kLongestPadding) != 0);
  return source;
}

void Uninitialized::load(const Visit& visit) {
  const Contents& contents = visit.contents;
  if (is_plainly_written(visit)) return;
  const ir::Instruction& instruction = visit.step.instruction;
  for (const uint32_t lane : Lanes(visit.mask)) {
    uint32_t bytes = contents.written->unwritten(visit.position(lane), visit.size);
    if (bytes == 0) continue;
    // The swap that corrects this guess is judged instead.
    if (visit.site.polls && instruction.order == ir::Order::Weak && common_.has_bit_inserts())
      return;
    const Source source = source_of_load(visit, lane, bytes);
    for (const ir::Value result : instruction.results) {
      taints_.set(visit.step.warp, result, lane,
                  {bits_of_bytes(bytes & low_bits(instruction.size)), source});
      bytes >>= instruction.size;
    }
  }
}

void Uninitialized::store(const Visit& visit) {
  const Contents& contents = visit.contents;
  const ir::Instruction& instruction = visit.step.instruction;
  const std::span elements = std::span(instruction.operands).subspan(1);
  uint32_t tainted = 0;
  for (const ir::Value element : elements) tainted |= taints_.lanes_of(visit.step.warp, element);
  tainted &= visit.mask;
  if (tainted == 0 && (contents.written->is_all_written() || is_plainly_written(visit))) return;
  if (tainted == 0 && is_one_run(visit)) {
    return contents.written->mark(visit.addresses[0], uint64_t{visit.size} * ir::kWarpSize);
  }
  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t position = visit.position(lane);
    uint32_t bytes = 0;
    std::optional<Source> source;
    for (size_t i = 0; i < elements.size() && (tainted >> lane & 1) != 0; ++i) {
      const Taint taint = taints_.of(visit.step.warp, elements[i], lane);
      if ((taint.bits & bits_of_bytes(low_bits(instruction.size))) == 0) continue;
      bytes |= whole_bytes(taint.bits, instruction.size) << i * instruction.size;
      if (!source || taint.source.is_computed) source = taint.source;
    }
    if (source && contents.sources != nullptr) {
      for (const uint32_t byte : Lanes(bytes)) (*contents.sources)[(position + byte) / 4] = *source;
    } else if (source && (source->is_computed ||
                          (!source->may_be_padding && bytes == low_bits(visit.size)))) {
      report(*source, visit.step, "is stored in global memory");
      bytes = 0;
    }
    contents.written->assign(position, visit.size, bytes);
  }
}

void Uninitialized::update(const Visit& visit) {
  const Contents& contents = visit.contents;
  if (is_plainly_written(visit)) return;
  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t position = visit.position(lane);
    const uint32_t bytes = contents.written->unwritten(position, visit.size);
    if (bytes == 0) continue;
    const ir::Instruction& instruction = visit.step.instruction;
    const Source source = source_of_load(visit, lane, bytes);
    if (instruction.combine == ir::Combine::Exchange) {
      for (const ir::Value result : instruction.results) {
        taints_.set(visit.step.warp, result, lane, {bits_of_bytes(bytes), source});
      }
    } else if (bytes == low_bits(visit.size) &&
               !inserts_bits(common_.code, common_.code.at(visit.step.pc))) {
      report(source, visit.step, "is updated atomically");
    }
    contents.written->assign(position, visit.size, 0);
  }
}

// An intrinsic comes a lane at a time. What it writes is defined, unless it only moves data.
void Uninitialized::visit_intrinsic(const Visit& visit) {
  const ir::Instruction& call = visit.step.instruction;
  const ir::Role role = visit.site.role;
  const uint32_t lane = *Lanes(visit.mask);
  WrittenBytes& written = *visit.contents.written;
  const bool reads = visit.kind == AccessKind::Read;
  const bool is_bulk = role == ir::Role::CopyToMbarrier || role == ir::Role::CopyInGroup;
  const bool is_plain = role == ir::Role::Immediate &&
                        (info_of(call).cost == ir::CostClass::Access || visit.site.fetches) &&
                        visit.addresses[lane] % 32 + visit.size <= 32;
  if (role == ir::Role::Copy) return copy(visit);
  if (visit.site.moves_matrix) return move_row(visit);
  if (role == ir::Role::TensorWork) return cells_.read(visit);
  if (role == ir::Role::Product) {
    const uint32_t bytes = written.unwritten(visit.position(lane), visit.size);
    return bytes == 0 ? factors_.skip()
                      : factors_.read(call, bytes, source_of_load(visit, lane, bytes));
  }
  if (is_bulk && !visit.site.is_control(visit.operand)) {
    if (reads) return copied_.read(visit);
    if (const auto source = copied_.write(visit))
      report(*source, visit.step, "is copied to global memory");
  } else if (is_plain && visit.kind == AccessKind::Atomic) {
    if (!written.is_all_written()) update(visit);
  } else if (!reads) {
    written.mark(visit.position(lane), visit.size);
  } else if (is_plain && !written.is_all_written() &&
             written.count_written(visit.position(lane), visit.size) == 0) {
    for (const ir::Value result : call.results)
      taints_.set(visit.step.warp, result, lane, {~uint64_t{0}, source_at(visit, lane, 0)});
  }
}

void Uninitialized::move_row(const Visit& visit) {
  const ir::Instruction& move = visit.step.instruction;
  const uint32_t warp = visit.step.warp, lane = *Lanes(visit.mask), row = lane % 8,
                 matrix = lane / 8;
  const uint64_t position = visit.position(lane);
  const Contents& contents = visit.contents;
  if (contents.sources == nullptr) return;  // the GPU has such rows only in shared memory
  const bool reads = visit.kind == AccessKind::Read;
  uint32_t bytes = reads ? contents.written->unwritten(position, visit.size) : 0;
  for (uint32_t half = 0; half < 8 && (reads ? bytes != 0 : taints_.has_any()); ++half) {
    const std::optional<FragmentPlace> place = place_in_fragment(move, row, half);
    if (!place) break;
    if (reads) {
      const uint32_t own = bytes >> 2 * half & 3;
      if (own == 0) continue;
      taints_.add(warp, move.results[matrix], place->lane,
                  {bits_of_bytes(own) << place->shift, source_at(visit, lane, 2 * half)});
    } else if (const Taint taint = taints_.of(warp, move.operands[1 + matrix], place->lane);
               const uint32_t own = whole_bytes(taint.bits >> place->shift, 2)) {
      bytes |= own << 2 * half;
      (*contents.sources)[(position + 2 * half) / 4] = taint.source;
    }
  }
  if (!reads) contents.written->assign(position, visit.size, bytes);
}

// cp.async names its target first. That stays defined unless all that it then reads is unwritten.
void Uninitialized::copy(const Visit& visit) {
  const uint32_t lane = *Lanes(visit.mask);
  const uint64_t position = visit.position(lane);
  if (visit.kind != AccessKind::Read) {
    visit.contents.written->mark(position, visit.size);
    copy_target_.emplace(visit.contents, position);
  } else if (copy_target_) {
    const auto [target, start] = *copy_target_;
    copy_target_.reset();
    if (target.sources == nullptr ||
        visit.contents.written->count_written(position, visit.size) != 0)
      return;
    target.written->mark(start, visit.size, false);
    for (uint32_t byte = 0; byte < visit.size; byte += 4) {
      (*target.sources)[(start + byte) / 4] = source_at(visit, lane, 0);
    }
  }
}

void Uninitialized::report(const Source& source, const engine::Step& step, const char* use) {
  const bool is_shuffle = source.kind == Source::Kind::Shuffle;
  const Kind kind = is_shuffle ? Kind::BadWarpMask : Kind::Uninitialized;
  launch_.note(kind, source.origin, source.origin, [&](Finding& finding) {
    const std::string thread = block_.thread_name(source.thread);
    const Object* object =
        source.space == ir::Space::Global ? launch_.objects.global_at(source.address) : nullptr;
    if (is_shuffle) {
      finding.message =
          fmt::format("{} shuffles from lane {}, which takes no part, and the undefined value {}",
                      thread, source.address, use);
      finding.fix =
          "Let all 32 lanes shuffle, the spare ones with a neutral value, or use the result only "
          "if its source lane is in the mask.";
    } else if (source.kind == Source::Kind::Register) {
      finding.message = fmt::format(
          "{} computes with a variable that nothing has set, and the result {}", thread, use);
      finding.fix =
          "Give the variable a first value, such as 0. A fragment gets one from fill_fragment.";
    } else if (source.kind == Source::Kind::Cell) {
      const ir::Cell cell = ir::Cell::at(source.address);
      finding.message = fmt::format(
          "{} reads lane {} of column {} of tensor memory, which nothing has written, and the "
          "value {}",
          thread, cell.lane, cell.column, use);
      finding.fix =
          "Write every column that is read: tensor memory does not start as zeros. The first "
          "tcgen05.mma into an accumulator must not add to it (enable-input-d).";
    } else {
      finding.message =
          fmt::format("{} reads {}, which nothing has written, and the value {}", thread,
                      launch_.byte_name(source.space, source.address, object), use);
      finding.fix = object != nullptr
                        ? "Fill the memory first, with cudaMemset, cudaMemcpy or a kernel."
                        : "Write every element that is read: this memory does not start as zeros.";
    }
    const KernelFacts& facts = *launch_.facts;
    finding.places.push_back(facts.place(source.origin, is_shuffle ? "shuffle" : "read"));
    if (facts.identity_of(source.origin) != facts.identity_of(step.instruction.origin)) {
      finding.places.push_back(facts.place(step.instruction.origin, "used"));
      finding.places.back().is_context = true;
    }
    if (object != nullptr) object->region->add_context(finding);
  });
}

const Registration<Uninitialized> registration("uninitialized");

}  // namespace
}  // namespace softwarp::check
