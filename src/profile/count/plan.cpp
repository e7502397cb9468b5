#include "profile/count/plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <tuple>

#include "ir/intrinsic.h"
#include "ir/op_table.h"
#include "profile/count/cost.h"
#include "profile/count/critical_path.h"
#include "profile/count/dataflow.h"
#include "profile/spool.h"
#include "support/source_names.h"

namespace softwarp::profile {
namespace {

using ir::AccessKind;
using ir::CostClass;
using ir::Numbers;
using ir::Op;

using PlaceKey = std::pair<std::string_view, uint32_t>;

// Users want to see their own call of atomicAdd, not the line of the header that defines it.
PlaceKey place_of(const ir::Kernel& kernel, const ir::Origin& origin) {
  const auto is_known = [&](ir::SourceLine at) {
    return at.line != 0 && at.file < kernel.files.size();
  };
  const auto is_users = [&](ir::SourceLine at) {
    return is_known(at) && !is_system_source(kernel.files[at.file]);
  };
  ir::SourceLine at = origin.source;
  if (!is_users(at)) {
    const auto call = std::ranges::find_if(origin.inlined_at, is_users);
    if (call != origin.inlined_at.end()) at = *call;
  }
  return is_known(at) ? PlaceKey{kernel.files[at.file], at.line} : PlaceKey{"", origin.ptx_line};
}

// Compilers give no line to some of the code that they move, and clang does not say who called a
// header's function. Such code goes with the user's line before it, or else with the first.
std::vector<PlaceKey> places_of_origins(const ir::Kernel& kernel) {
  std::vector<PlaceKey> places;
  places.reserve(kernel.origins.size());
  for (const ir::Origin& origin : kernel.origins) places.push_back(place_of(kernel, origin));
  const auto is_users = [](const PlaceKey& at) {
    return !at.first.empty() && !is_system_source(at.first);
  };
  const auto start =
      std::ranges::find_if(places, [](const PlaceKey& at) { return !at.first.empty(); });
  if (start == places.end()) return places;
  // A kernel that starts in a header, as Thrust's do, keeps the headers' lines.
  const bool is_library_kernel = !is_users(*start);
  const auto is_telling = [&](const PlaceKey& at) {
    return is_library_kernel ? !at.first.empty() : is_users(at);
  };
  PlaceKey last = *start;
  for (PlaceKey& place : places) place = last = is_telling(place) ? place : last;
  return places;
}

std::optional<Counter> float_counter(const ir::Instruction& instruction) {
  if (!ir::is_float(instruction.type)) return std::nullopt;
  const bool single = instruction.type == ir::Type::F32;
  switch (instruction.op) {
    case Op::Add:
    case Op::Sub:
      return single ? Counter::Fadd : Counter::Dadd;
    case Op::Mul:
      return single ? Counter::Fmul : Counter::Dmul;
    case Op::Fma:
      return single ? Counter::Ffma : Counter::Dfma;
    default:
      return std::nullopt;
  }
}

// Fills in what the signature of an access tells.
void describe_access(const ir::Instruction& access, StepPlan& step) {
  const ir::Signature signature = signature_of(access);
  uint8_t kinds = signature.indirect.kinds;
  if (signature.indirect.space == ir::Space::Cluster)
    step.form = Form::Bulk;  // behind a matrix descriptor
  const auto has = [&](AccessKind kind) { return (kinds >> static_cast<uint8_t>(kind) & 1) != 0; };
  for (uint8_t operand = 0; const ir::Parameter* parameter = signature.at(operand); ++operand) {
    if (parameter->meaning == ir::Meaning::Address) {
      kinds |= 1U << static_cast<uint8_t>(parameter->effect.kind);
      if (parameter->effect.size == 0)
        step.form = signature.indirect.kinds != 0 ? Form::Tensor : Form::Bulk;
    } else if (parameter->is_address()) {
      step.uncounted_operands |= 1U << operand;
    }
  }
  step.is_async_copy = info_of(access).role == ir::Role::Copy;
  if (step.form == Form::Plain && (ir::traits_of(access) & ir::kWholeWarp) != 0)
    step.form = Form::Rows;
  if (has(AccessKind::Read)) {
    step.operation = std::has_single_bit(kinds) ? Operation::Load : Operation::Copy;
  } else {
    step.operation = has(AccessKind::Atomic) ? Operation::Atomic : Operation::Store;
  }
}

// Gives equal numbers to the equal values of one basic block.
class ValueNumbers {
 public:
  uint64_t of(ir::Value value) {
    if (value.is_constant) return value.bits * 2 + 1;
    const auto found = numbers_.find(value.reg());
    return found != numbers_.end() ? found->second : uint64_t{value.reg()} * 2;
  }

  // Whether the instruction only repeats an earlier one.
  bool define(const ir::Instruction& instruction) {
    next_ += 2;
    uint64_t number = next_;
    if (instruction.op == Op::Move) {
      number = of(instruction.operands[0]);
    } else if (instruction.op == Op::Convert || instruction.op == Op::Add) {
      const Key key{instruction.op, instruction.type, instruction.rounding,
                    of(instruction.operands.front()), of(instruction.operands.back())};
      number = known_.try_emplace(key, number).first->second;
    }
    for (const ir::Value result : instruction.results) {
      numbers_[result.reg()] = instruction.results.size() == 1 ? number : next_ += 2;
    }
    return instruction.op == Op::Add && number != next_;
  }

 private:
  using Key = std::tuple<Op, ir::Type, ir::Rounding, uint64_t, uint64_t>;
  std::map<uint32_t, uint64_t> numbers_;
  std::map<Key, uint64_t> known_;
  uint64_t next_ = uint64_t{1} << 40;
};

// Finds the shared loads from one base that fill an aligned 8 or 16 bytes.
class LoadMerger {
 public:
  void add(uint64_t base, const ir::Instruction& load, StepPlan& step) {
    loads_.try_emplace({base, load.size, load.offset}, &step);
  }

  void flush() {
    for (const int bytes : {16, 8}) {
      for (const auto& [key, step] : loads_) {
        const auto [base, size, offset] = key;
        if (size >= 4 && size < bytes && offset % bytes == 0)
          merge(base, size, offset, bytes / size);
      }
    }
    loads_.clear();
  }

 private:
  void merge(uint64_t base, int size, int64_t offset, int count) {
    const auto key = [&](int64_t i) { return std::tuple(base, size, offset + i * size); };
    for (int i = 0; i < count; ++i) {
      const auto found = loads_.find(key(i));
      if (found == loads_.end() || found->second->merged != 1) return;
    }
    for (int i = 0; i < count; ++i) {
      loads_.at(key(i))->merged = count;
      loads_.at(key(i))->merged_position = i;
    }
  }

  std::map<std::tuple<uint64_t, int, int64_t>, StepPlan*> loads_;
};

class Planner {
 public:
  explicit Planner(const ir::Kernel& kernel)
      : kernel_(kernel),
        dataflow_(find_dataflow(kernel)),
        origins_(kernel.origins.size()),
        costs_(kernel) {}

  Plan run() {
    plan_.kernel.name = kernel_.name;
    plan_.guarded.resize(origins_.size());
    describe_origins();
    size_t steps = 0;
    for (const ir::Block& block : kernel_.blocks) steps += block.code.size();
    plan_.steps.reserve(steps);  // origins and the merger point into it
    for (const ir::Block& block : kernel_.blocks) plan_block(block);

    describe_flow();
    find_critical_paths(kernel_, costs_, plan_.blocks);
    plan_.encoded_kernel = encode(plan_.kernel);
    return std::move(plan_);
  }

 private:
  struct OriginPlan {
    uint32_t place = 0;

    bool is_charged = false;
    StepPlan* access = nullptr;
    int64_t first_offset = 0;  // of that access
    uint32_t accesses = 0;
    std::optional<Counter> operation;
  };

  void describe_origins() {
    const std::vector<PlaceKey> places = places_of_origins(kernel_);
    std::map<PlaceKey, uint32_t> numbers;
    for (const PlaceKey& place : places) numbers.try_emplace(place);
    for (auto& [place, number] : numbers) {
      number = plan_.kernel.places.size();
      plan_.kernel.places.push_back({std::string(place.first), place.second});
    }
    for (size_t i = 0; i < origins_.size(); ++i) origins_[i].place = numbers.at(places[i]);
  }

  [[nodiscard]] bool is_used(const ir::Instruction& instruction) const {
    return std::ranges::any_of(instruction.results,
                               [&](auto r) { return dataflow_.needed[r.reg()]; });
  }

  void describe_flow() {
    bool yields = false;
    bool polls_near = false;
    bool polls_far = false;
    bool takes_over = false;
    for (uint32_t number = 0; number < kernel_.blocks.size(); ++number) {
      for (const ir::Instruction& in : kernel_.blocks[number].code) {
        const bool is_strong = (in.op == Op::Load && in.order != ir::Order::Weak) ||
                               (in.op == Op::Atomic && is_used(in));
        const bool is_far = in.space == ir::Space::Global || in.space == ir::Space::Generic;
        const bool is_mbarrier = info_of(in).role == ir::Role::TestMbarrier ||
                                 info_of(in).role == ir::Role::WaitInCluster;
        const bool polls = is_strong || (ir::traits_of(in) & ir::kPolls) != 0;
        takes_over |= in.op == Op::Call && in.intrinsic == ir::Intrinsic::cancel_cluster;
        yields |= in.op == Op::Yield;
        (is_far && !is_mbarrier ? polls_far : polls_near) |= polls;
        polls_far |= in.op == Op::Fence && in.scope >= ir::Scope::Device;
        plan_.has_loops |= (in.op == Op::Jump || in.op == Op::Branch) && in.targets[0] <= number;
        plan_.has_loops |= in.op == Op::Branch && in.targets[1] <= number;
      }
    }
    plan_.needs_whole_grid = takes_over || (yields && (polls_far || !polls_near));
    plan_.branches_on_data = dataflow_.branches_on_data;
  }

  void plan_block(const ir::Block& block) {
    std::map<uint32_t, LineCost> lines;
    ValueNumbers values;
    LoadMerger merger;
    for (const ir::Instruction& instruction : block.code) {
      OriginPlan& origin = origins_[instruction.origin];

      StepPlan& step = plan_step(instruction, origin);
      if (instruction.op == Op::Load && instruction.space == ir::Space::Shared &&
          instruction.results.size() == 1 && (instruction.flags & ir::kAligned) == 0 &&
          instruction.order == ir::Order::Weak) {
        merger.add(values.of(instruction.operands[0]), instruction, step);
      } else if (instruction.op != Op::Load && ir::traits_of(instruction) != ir::kPure) {
        merger.flush();
      }
      const bool is_repeat = values.define(instruction);
      if (ir::traits_of(instruction) == ir::kPure && !is_used(instruction)) continue;
      charge(instruction, origin, is_repeat, lines[origin.place]);
      if (instruction.op == Op::Select) plan_.guarded[instruction.origin] = origin.operation;
    }
    BlockPlan& planned = plan_.blocks.emplace_back();
    for (auto& [place, line] : lines) {
      line.place = place;
      planned.lines.push_back(line);
    }
  }

  void charge(const ir::Instruction& instruction, OriginPlan& origin, bool is_repeat,
              LineCost& line) const {
    const CostClass kind = costs_.kind_of(instruction.origin);
    const bool is_arithmetic = kind >= CostClass::Addition && kind <= CostClass::MultiplyAdd &&
                               kernel_.origins[instruction.origin].work.numbers >= Numbers::Single;
    const std::optional<Counter> counter = float_counter(instruction);
    if (counter && is_arithmetic) {
      ++line.per_lane[*counter];
      origin.operation = counter;
    }
    if (origin.is_charged) return;
    origin.is_charged = true;
    const Cost cost = costs_.of(instruction.origin);
    line.per_lane.add(cost.per_lane);
    if (is_repeat && kind == CostClass::Addition) {
      ++line.per_warp[Counter::Instructions];
    } else {
      line.per_warp.add(cost.per_warp);
    }
    if (kind == CostClass::Division)
      line.per_warp[Counter::DivisionSlots] += cost.per_warp[Counter::IssueSlots];
    if (kind == CostClass::MultiplyAdd && dataflow_.products[instruction.origin])
      ++line.per_warp[Counter::ProductSlots];
    if (instruction.op == Op::ReadSpecial) ++line.per_warp[Counter::IssueSlots];
  }

  static bool continues(const OriginPlan& origin, const ir::Instruction& access) {
    return origin.access != nullptr &&
           origin.first_offset + origin.access->parts * access.size == access.offset;
  }

  // wmma is lowered to an access for each element, or each register if its elements lie together.
  // Says whether this one starts a request.
  static bool plan_fragment(const ir::Instruction& access, const ir::Work& work, OriginPlan& origin,
                            StepPlan& step) {
    const uint32_t number = origin.accesses++;
    step.form = work.loads_factor ? Form::Factor : Form::Fragment;
    step.is_transposed = access.size == 2;
    if (step.is_transposed) return number % 2 == 0;
    if (access.size < 4 || !continues(origin, access)) return true;
    ++origin.access->parts;
    return false;
  }

  StepPlan& plan_step(const ir::Instruction& instruction, OriginPlan& origin) {
    StepPlan& step = plan_.steps.emplace_back();
    step.place = origin.place;
    const CostClass kind = costs_.kind_of(instruction.origin);
    if (instruction.op == Op::Branch) step.is_counted = kind == CostClass::Branch;
    if (kind != CostClass::Access || info_of(instruction).cost != kind) return step;
    const ir::Work& work = kernel_.origins[instruction.origin].work;
    if (instruction.op != Op::Call && (instruction.flags & ir::kAligned) != 0) {
      if (!plan_fragment(instruction, work, origin, step)) return step;
    } else if (instruction.op != Op::Call && origin.access != nullptr) {
      if (instruction.op == Op::Store && continues(origin, instruction)) ++origin.access->parts;
      return step;
    }
    if (instruction.op != Op::Call) {
      origin.access = &step;
      origin.first_offset = instruction.offset;
    }
    step.is_counted = true;
    step.number = plan_.counted_steps++;
    describe_access(instruction, step);
    step.skips_l1 = work.skips_l1;
    step.is_float = work.numbers >= Numbers::Half;
    if (step.operation == Operation::Atomic) plan_atomic(instruction, work, step);
    return step;
  }

  void plan_atomic(const ir::Instruction& atomic, const ir::Work& work, StepPlan& step) const {
    const bool keeps_result = atomic.combine >= ir::Combine::Exchange ||
                              work.numbers == Numbers::Half || work.numbers == Numbers::HalfPair;
    if (work.is_reduction || (!is_used(atomic) && !keeps_result))
      step.operation = Operation::Reduction;
    if (atomic.op != Op::Atomic || step.is_float) return;
    const ir::Value address = atomic.operands[0];
    step.is_aggregated = atomic.combine <= ir::Combine::Xor &&
                         (address.is_constant || !dataflow_.varying[address.reg()]);
    step.is_increment = atomic.combine == ir::Combine::Add &&
                        step.operation == Operation::Reduction &&
                        atomic.operands[1] == ir::constant(ir::Width::B32, 1);
  }

  const ir::Kernel& kernel_;
  Dataflow dataflow_;
  std::vector<OriginPlan> origins_;
  Costs costs_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const ir::Kernel& kernel) { return Planner(kernel).run(); }

}  // namespace softwarp::profile
