#include "check/kernel/screen/instrument.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "check/kernel/screen/loaded_addresses.h"
#include "check/kernel/screen/shadow_values.h"
#include "ir/analysis/needed_values.h"
#include "ir/log_event.h"

namespace softwarp::check {
namespace {

using ir::AccessKind;
using ir::imm32;
using ir::imm64;
using ir::Instruction;
using ir::Op;
using ir::Role;
using ir::Space;
using ir::Value;
using From = Derivation::Kind;

constexpr Value kAlways = ir::imm_pred(true);
constexpr const char* kMayWait = "it may wait for other threads";

// A loop with a swap only tries again.
bool waits(const Instruction& in, const Site& site) {
  return site.polls && in.combine != ir::Combine::Cas && in.order != ir::Order::Weak;
}

const char* obstacle_in_access(const Instruction& in, const Site& site) {
  // The host or another GPU may update the same word meanwhile, and then it cannot be put back.
  if (signature_of(in).touches(AccessKind::Atomic) && in.scope == ir::Scope::System)
    return "it has atomics with system scope";
  return site.takes_lock ? kMayWait : nullptr;
}

// The instrumented kernel traps there instead.
bool has_output(const Instruction& in) {
  return in.op == Op::Call && (in.intrinsic == ir::Intrinsic::print_formatted ||
                               in.intrinsic == ir::Intrinsic::fail_assertion);
}

bool can_screen_call(const Instruction& in) {
  if (has_output(in)) return true;
  const ir::OpInfo& row = info_of(in);
  const ir::Signature signature = signature_of(in);
  if ((row.traits & ir::kPolls) != 0 || row.cost == ir::CostClass::Service) return false;
  if (row.role == Role::Copy || row.role == Role::CommitCopies || row.role == Role::WaitForCopies ||
      row.role == Role::WaitForGrid) {
    return true;
  }
  if (row.role != Role::Immediate) return false;
  // No rule sees a fetch from a texture.
  if (row.cost == ir::CostClass::Texture) return (row.traits & ir::kEffect) == 0;
  const auto addresses = std::ranges::count_if(signature.operands(), &ir::Parameter::is_address);
  if (signature.indirect.kinds != 0 || addresses > 1) return false;
  if (addresses == 0) return row.cost != ir::CostClass::Access;
  const ir::Effect effect = signature.at(0)->effect;
  return signature.at(0)->is_address() && effect.size != 0 && effect.size_operand == ir::kNoOperand;
}

const char* find_obstacle(const ir::Kernel& kernel, const KernelFacts& facts, const SsaCode& code) {
  if (facts.orders_across_blocks) return "it has fences, or acquires or releases";
  if (kernel.has_ranked_addresses) return "it may reach other blocks' shared memory";
  const bool has_signals = std::ranges::any_of(facts.sites, &Site::is_strong);
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const Instruction& in = code.at(pc);
    if (in.op == Op::Yield && !has_signals) return kMayWait;
    if (in.op == Op::Call && !can_screen_call(in))
      return "it has an instruction that only the rules know";
    if (info_of(in).cost == ir::CostClass::Access) {
      if (const char* obstacle = obstacle_in_access(in, facts.site_at(pc))) return obstacle;
    }
    if (in.op == Op::Barrier && (in.barrier == ir::BarrierKind::Arrive || in.index != 0 ||
                                 in.operands[0] != imm32(0) || in.operands[1] != imm32(0))) {
      return "it has barriers with a number or a count";
    }
  }
  return nullptr;
}

bool is_repeatable(const SsaCode& code) {
  const std::vector<bool> needed = ir::needed_values(code.values);
  return std::ranges::none_of(code.places, [&](const SsaCode::Place& place) {
    const Instruction& in = *place.instruction;
    return info_of(in).cost == ir::CostClass::Texture ||
           (signature_of(in).touches(AccessKind::Atomic) &&
            std::ranges::any_of(in.results, [&](Value result) { return needed[result.reg()]; }));
  });
}

Cares find_possible_cares(const KernelFacts& facts, const ProvenancePlan& plan) {
  Cares cares = kTags | kFollowsShuffles | kFollowsShared | kComparesStores;
  for (uint32_t pc = 0; pc < plan.code().places.size(); ++pc) {
    const Instruction& in = plan.code().at(pc);
    if (info_of(in).cost != ir::CostClass::Access) continue;
    const ir::Signature signature = signature_of(in);
    if (!ShadowShared::can_follow(plan, in)) cares &= ~kFollowsShared;
    // These would count among the stores.
    if (in.op != Op::Store && (signature.touches(AccessKind::Write) ||
                               (facts.site_at(pc).is_strong && in.scope < ir::Scope::Device)))
      cares &= ~kComparesStores;
  }
  return cares;
}

class Instrumenter {
 public:
  Instrumenter(const ir::Kernel& source, const KernelFacts& facts, const ProvenancePlan& plan,
               Cares cares)
      : source_(source),
        facts_(facts),
        plan_(plan),
        code_(plan.code()),
        cares_(cares),
        kernel_(emptied(source)) {
    std::set<uint32_t> barriers;
    for (uint32_t pc = 0; pc < code_.places.size(); ++pc) {
      const auto [instruction, block] = code_.places[pc];
      if (instruction->op == Op::Barrier) barriers.insert(instruction->origin);
      if (info_of(*instruction).cost != ir::CostClass::Access ||
          !waits(*instruction, facts.site_at(pc)))
        continue;
      polls_ = true;
      for (const ir::Loop* loop = code_.loops.innermost(block); loop != nullptr;
           loop = loop->parent)
        polling_latches_.insert(loop->latch);
    }
    has_several_barriers_ = barriers.size() > 1;
  }

  Instrumented run() {
    uint32_t pc = 0;
    for (uint32_t block = 0; block < source_.blocks.size(); ++block) {
      // The shadows have begun the first.
      if (block != 0) b_.enter(block);
      open_loads_.clear();
      for (const Instruction& in : source_.blocks[block].code) add(pc++, in);
    }
    const Cares possible = find_possible_cares(facts_, plan_) | (has_tables_ ? kLogsTables : 0);
    return {nullptr,
            engine::make_program(std::move(kernel_)),
            std::move(events_),
            is_repeatable(code_),
            possible,
            polls_,
            std::move(gathers_.gathers)};
  }

 private:
  // An access through one operand.
  struct Target {
    size_t operand;
    Space space;
    Probe probe;
    Value lanes = kAlways;
    Event::Kind kind = Event::Kind::Access;
  };

  static ir::Kernel emptied(ir::Kernel kernel) {
    for (ir::Block& block : kernel.blocks) block.code.clear();
    return kernel;
  }

  void add(uint32_t pc, const Instruction& in) {
    b_.set_origin(in.origin);
    if (has_output(in) || (in.op == Op::Yield && polling_latches_.contains(code_.places[pc].block)))
      return stop_at(in);
    if (in.op == Op::Yield) return;
    if (const std::optional<Value> lanes = undefined_.before(pc, in))
      log({Event::Kind::Doubt, in.op == Op::Shuffle ? kFollowsShuffles : 0U}, imm32(0), *lanes);
    if (info_of(in).cost == ir::CostClass::Access && !add_apart(pc, in)) add_accesses(pc, in);
    if (in.op != Op::Load && ir::traits_of(in) != ir::kPure &&
        info_of(in).cost != ir::CostClass::Tensor)
      open_loads_.clear();
    if ((ir::traits_of(in) & ir::kCollective) != 0) add_collective(in);
    if (in.op == Op::Barrier && has_several_barriers_) log({Event::Kind::Barrier, in.origin});
    if (info_of(in).role == Role::CommitCopies) log({Event::Kind::CommitCopies});
    if (info_of(in).role == Role::WaitForCopies)
      log({Event::Kind::WaitForCopies, in.options.pending_groups});
    roots_.before(pc, in);
    b_.emit(in.op, in.type, {}, {}) = in;
    roots_.after(pc, in);
    undefined_.after(in);
    // Lanes that store to one place must agree too.
    if (compares(in)) log({Event::Kind::Doubt}, imm32(0), differs_from_memory(in));
    if (in.op == Op::Barrier) b_.assign(epoch_, b_.add(epoch_, imm32(1)));
  }

  void log(Event event, Value address = imm32(0), Value lanes = kAlways) {
    emit_log_event(b_, events_.size(), address, lanes, epoch_);
    events_.push_back(std::move(event));
  }

  // The rest of the block is never reached.
  void stop_at(const Instruction& in) {
    // Unlike a failed assertion, this would not end the real launch.
    if (in.op != Op::Call || in.intrinsic != ir::Intrinsic::fail_assertion)
      log({Event::Kind::Doubt});
    b_.trap(ir::TrapKind::Trap);
    b_.enter(b_.add_block());
    open_loads_.clear();
  }

  bool compares(const Instruction& in) const {
    return (cares_ & kComparesStores) != 0 && in.op == Op::Store && in.space != Space::Local;
  }

  Value differs_from_memory(const Instruction& store) {
    Value differs = ir::imm_pred(false);
    ir::Address address{store.space, store.operands[0], store.offset};
    for (const Value element : std::span(store.operands).subspan(1)) {
      const Value held = b_.load(ir::unsigned_type(element.width), store.size, address);
      const Value stored = store.size < 4 ? b_.zero_extend(element, 8 * store.size) : element;
      differs = b_.bit_or(differs, b_.ne(held, stored));
      address.offset += store.size;
    }
    return differs;
  }

  void add_collective(const Instruction& in) {
    Value is_whole = kAlways;
    if ((in.flags & ir::kActiveOnly) == 0) {
      const Value differing = active_ballot(b_, b_.ne(in.operands[0], b_.active_mask()));
      is_whole = b_.eq(differing, imm32(0));
      log({Event::Kind::Meeting}, in.operands[0], b_.bit_not(is_whole));
    }
    if (in.op == Op::SyncWarp) log({Event::Kind::SyncWarp}, imm32(0), is_whole);
  }

  // Whether there is a cheaper way than an entry for an access whose lanes lie apart.
  bool add_apart(uint32_t pc, const Instruction& in) {
    const Instruction& twin = code_.at(pc);
    if (!loaded_.is_loaded(twin)) return false;
    const ir::Symbol* table = loaded_.table_of(twin);
    if (table == nullptr) return (cares_ & kLogsGathers) == 0 && gathers_.mark(pc, in);
    if ((cares_ & kLogsTables) != 0) return false;
    has_tables_ = true;
    const uint32_t size = ir::access_size(in);
    if (!loaded_.stays_in(twin, *table)) {
      const Value position = b_.add(in.operands[0], imm32(in.offset - table->location));
      log({Event::Kind::Doubt}, imm32(0),
          b_.bit_or(b_.below(imm32(table->size - size), position),
                    b_.ne(b_.bit_and(position, imm32(size - 1)), imm32(0))));
    }
    if (in.op == Op::Store) return true;
    log({Event::Kind::Table, 0, in.space, plan_.of(twin.operands[0])});
    add_probe(events_.back(),
              {0, size, facts_.site_numbers[pc], signature_of(in).at(0)->effect.kind});
    return true;
  }

  void add_accesses(uint32_t pc, const Instruction& in) {
    const Site& site = facts_.site_at(pc);
    const ir::Signature signature = signature_of(in);
    const auto target_of = [&](size_t operand) {
      const ir::Effect effect = signature.at(operand)->effect;
      return Target{operand,
                    effect.space,
                    {in.offset, effect.size, facts_.site_numbers[pc], effect.kind,
                     (in.flags & ir::kReadOnly) != 0 ? Demand::NoneBefore : Demand::None}};
    };
    Target target = target_of(0);
    if (site.role == Role::Copy) {
      Target source = target_of(1);
      source.lanes = b_.ne(in.operands[2], imm32(0));
      source.probe.demand = Demand::NoneAtAll;
      log({Event::Kind::Doubt}, imm32(0),
          b_.bit_and(source.lanes, b_.below(in.operands[2], imm32(source.probe.size))));
      add_access(pc, in, source);
      target.kind = Event::Kind::Copy;
    } else if (in.op == Op::Call && site.moves_matrix) {
      target.lanes = b_.below(b_.special(ir::Special::Lane), imm32(8 * in.options.count));
    } else if (in.op == Op::Load && in.order == ir::Order::Weak && site.is_strong) {
      target.probe.kind = AccessKind::Atomic;
    } else if (compares(in)) {
      Target changing = target;
      changing.lanes = differs_from_memory(in);
      changing.probe.demand = Demand::Changes;
      add_access(pc, in, changing);
      target.probe.demand = Demand::Agrees;
    }
    add_access(pc, in, target);
  }

  bool is_plain_parameter(const Instruction& load, const Target& target) const {
    const std::optional<uint64_t> base = constant_address(code_.values, load.operands[0]);
    if (target.space != Space::Param || !base) return false;
    uint64_t begin = 0, end = source_.parameter_size;
    if (const Derivation from = plan_.of(load.operands[0]); from.kind == From::Symbol) {
      begin = code_.kernel.symbols[from.index].location;
      end = begin + code_.kernel.symbols[from.index].size;
    }
    const uint64_t address = static_cast<uint32_t>(*base + target.probe.offset);
    return address >= begin && address + target.probe.size <= end;
  }

  void add_access(uint32_t pc, const Instruction& in, Target target) {
    const Instruction& twin = code_.at(pc);
    if (is_plain_parameter(twin, target)) return;
    const Value value = twin.operands[target.operand], address = in.operands[target.operand];
    const bool shares =
        in.op == Op::Load && in.order == ir::Order::Weak && target.probe.kind == AccessKind::Read;
    const auto key = std::tuple(value.bits, value.is_constant, target.space);
    if (const auto open = open_loads_.find(key);
        open != open_loads_.end() &&
        (shares || (in.op == Op::Store && in.order == ir::Order::Weak && !compares(in) &&
                    ends_update(target.probe, open->second)))) {
      for (const size_t event : open->second) add_probe(events_[event], target.probe);
      return;
    }
    std::vector<size_t> events;
    const auto log_in = [&](Space space, Value lanes) {
      log_access(target, space, value, address, lanes);
      events.push_back(events_.size() - 1);
    };
    if (target.space == Space::Generic) target.space = plan_.window(value).value_or(Space::Generic);
    if (target.space != Space::Generic) {
      log_in(target.space == Space::Cluster ? Space::Shared : target.space, target.lanes);
    } else {
      Value rest = target.lanes;
      for (const Space window : possible_windows(plan_.of(value))) {
        const Value is_inside = b_.eq(b_.high_half(address), imm32(ir::window_of(window) >> 32));
        log_in(window, b_.bit_and(rest, is_inside));
        rest = b_.bit_and(rest, b_.bit_not(is_inside));
      }
      log_in(Space::Global, rest);
    }
    if (shares) open_loads_[key] = std::move(events);
  }

  // Whether a store goes where these events' loads have been. It may then be logged with them.
  bool ends_update(const Probe& store, const std::vector<size_t>& events) {
    bool does = false;
    for (const size_t event : events) {
      for (Probe& load : events_[event].probes) {
        load.is_overwritten = load.offset == store.offset && load.size == store.size;
        does |= load.is_overwritten;
      }
    }
    return does;
  }

  void add_probe(Event& event, Probe probe) const {
    const bool is_narrow = facts_.sites[probe.site].scope < ir::Scope::Device;
    if (event.space == Space::Global && probe.kind == AccessKind::Atomic && is_narrow)
      probe.kind = AccessKind::Write;
    if (event.space == Space::Shared && probe.kind != AccessKind::Write)
      probe.demand = (cares_ & kFollowsShared) != 0 ? Demand::None : Demand::SomeBefore;
    event.probes.push_back(probe);
  }

  // An address in any other is taken for a global one, and is in no object there.
  std::vector<Space> possible_windows(Derivation from) const {
    if (from.kind == From::Parameter) return {};
    if (from.kind == From::Symbol) {
      const Space space = code_.kernel.symbols[from.index].space;
      return space == Space::Global ? std::vector<Space>{} : std::vector{space};
    }
    if (kernel_.local_size == 0 && !kernel_.has_dynamic_stack) return {Space::Shared};
    return {Space::Shared, Space::Local};
  }

  void log_access(const Target& target, Space space, Value value, Value address, Value lanes) {
    const bool is_global = space == Space::Global;
    const Derivation from = plan_.of(value);
    if (from.kind == From::Varies) {
      Value root = roots_.of(value);
      if (!is_global)
        root = b_.select(b_.eq(b_.high_half(root), imm32(0)), b_.low_half(root), imm32(kNoRoot));
      log({Event::Kind::Roots, 0, space}, root, lanes);
    }
    log({target.kind, 0, space, from}, is_global ? address : b_.low_half(address), lanes);
    add_probe(events_.back(), target.probe);
  }

  const ir::Kernel& source_;
  const KernelFacts& facts_;
  const ProvenancePlan& plan_;
  const SsaCode& code_;
  const Cares cares_;
  ir::Kernel kernel_;
  ir::Builder b_{kernel_};
  ShadowRoots roots_{plan_, b_};
  const LoadedAddresses loaded_{plan_};
  GatherWriter gathers_{plan_, facts_, b_};
  ShadowUndefined undefined_{plan_, facts_, cares_, b_};
  const Value epoch_ = b_.copy(imm32(0));  // the barriers that the thread has passed
  bool has_several_barriers_ = false, has_tables_ = false, polls_ = false;
  std::set<uint32_t> polling_latches_;
  std::vector<Event> events_;
  // By address and space: the events of loads since which nothing has written or synchronised.
  std::map<std::tuple<uint64_t, bool, Space>, std::vector<size_t>> open_loads_;
};

}  // namespace

Instrumented instrument(const ir::Kernel& kernel, const KernelFacts& facts,
                        const ProvenancePlan& plan, Cares cares) {
  if (const char* obstacle = find_obstacle(kernel, facts, plan.code())) return {obstacle};
  return Instrumenter(kernel, facts, plan, cares).run();
}

void emit_log_event(ir::Builder& builder, uint32_t site, Value address, Value lanes, Value epoch) {
  Instruction& call =
      builder.emit(Op::Call, ir::Type::U32, {}, {address, lanes, imm32(site), epoch});
  call.intrinsic = ir::Intrinsic::log_event;
  call.space = address.width == ir::Width::B64 ? Space::Global : Space::Shared;
}

}  // namespace softwarp::check
