#include "ptx/lower/kernel_lowering.h"

#include <algorithm>

#include "ptx/lower/contraction.h"
#include "ptx/lower/function_copy.h"
#include "ptx/lower/ranked_addresses.h"

namespace softwarp::ptx::lower {
namespace {

constexpr uint32_t kFirstSmWithIndependentThreads = 70;
constexpr size_t kMaxInlinedAt = 32;

// Our frames hold more than those of ptxas, which optimises first. A stack that suffices on the GPU
// should suffice here.
constexpr uint32_t kStackSlack = 1024;
constexpr uint32_t kStackAlignment = 16;

}  // namespace

ir::Kernel lower_kernel(const Linked& linked, size_t index, CodeMap* map) {
  const KernelInfo& info = linked.kernels[index];
  const ir::Kernel empty{.name = info.name,
                         .parameter_size = info.parameter_size,
                         .static_shared_size = info.static_shared_size,
                         .local_size = info.local_size,
                         .lock_step = info.header.sm < kFirstSmWithIndependentThreads};
  ir::Kernel kernel = empty;
  try {
    KernelLowering lowering(linked, index, kernel);
    lowering.run();
    if (map != nullptr) *map = lowering.code_map();
    contract_multiplies(kernel);
    if (kernel.has_ranked_addresses) rank_shared_addresses(kernel);
  } catch (const Refusal& refusal) {
    kernel = empty;
    kernel.unsupported = refusal.cause;
    kernel.origins.emplace_back();
    ir::Builder(kernel).trap(ir::TrapKind::Trap);
  }
  return kernel;
}

KernelLowering::KernelLowering(const Linked& linked, size_t kernel, ir::Kernel& output)
    : linked_(linked),
      kernel_(output),
      builder_(output),
      graph_(make_call_graph(linked, {&linked.kernel_routines[kernel], 1})),
      shared_(SharedPlanner(linked, graph_).lay_out(linked.kernel_routines[kernel])),
      plans_(plan_calls(linked, graph_)),
      only_copies_(plans_.size()),
      stack_pointer_(builder_.fresh(ir::Width::B32)),
      stack_limit_(builder_.fresh(ir::Width::B32)) {}

KernelLowering::~KernelLowering() = default;

void KernelLowering::run() {
  const uint32_t entry = copy_to_call(graph_.nodes[0].routine, std::nullopt).entry();
  // The list grows as calls are met.
  for (size_t next = 0; next < copies_.size();) copies_[next++]->lower_body();
  for (const auto& copy : copies_) copy->lower_return();
  for (const auto& copy : copies_) copy->save_around_recursive_calls();

  builder_.enter(0);
  builder_.set_origin(0);
  if (kernel_.has_dynamic_stack) start_stack();
  builder_.jump(entry);
}

CodeMap KernelLowering::code_map() const {
  CodeMap map{.stack_pointer = kernel_.has_dynamic_stack ? stack_pointer_ : imm32(0)};
  for (const auto& copy : copies_) map.copies.push_back(copy->mapped());
  return map;
}

FunctionCopy& KernelLowering::copy_to_call(uint32_t routine, std::optional<uint32_t> origin) {
  const uint32_t node = graph_.node_of.at(routine);
  if (only_copies_[node] != nullptr) return *only_copies_[node];
  const Plan& plan = plans_[node];
  copies_.push_back(
      std::make_unique<FunctionCopy>(*this, plan, plan.is_inlined ? origin : std::nullopt));
  if (!plan.is_inlined) only_copies_[node] = copies_.back().get();
  return *copies_.back();
}

ir::SourceLine KernelLowering::source_line(const Module& module, const Location& location) {
  const auto path = module.files.find(location.file);
  if (path == module.files.end()) return {};
  const auto [entry, is_new] = files_.try_emplace(path->second, kernel_.files.size());
  if (is_new) kernel_.files.push_back(path->second);
  return {entry->second, location.line};
}

uint32_t KernelLowering::add_origin(const Frame& frame, const Instruction& instruction,
                                    std::optional<uint32_t> call) {
  const Module& module = frame.module();
  const std::vector<Location>& locations = frame.function().locations;
  ir::Origin origin{.opcode = std::string(instruction.opcode), .ptx_line = instruction.line};
  const auto add_caller = [&](ir::SourceLine line) {
    if (line.line != 0 && origin.inlined_at.size() < kMaxInlinedAt)
      origin.inlined_at.push_back(line);
  };
  if (instruction.location != kNone) {
    const Location* location = &locations[instruction.location];
    origin.source = source_line(module, *location);
    for (size_t depth = 0; location->inlined_at != kNone && depth < kMaxInlinedAt; ++depth) {
      location = &locations[location->inlined_at];
      add_caller(source_line(module, *location));
    }
  }
  if (call) {
    add_caller(kernel_.origins[*call].source);
    std::ranges::for_each(kernel_.origins[*call].inlined_at, add_caller);
  }
  // Library code without lines, such as libdevice's, is charged to its caller.
  if (origin.source.line == 0 && !origin.inlined_at.empty()) {
    origin.source = origin.inlined_at.front();
    origin.inlined_at.erase(origin.inlined_at.begin());
  }
  kernel_.origins.push_back(std::move(origin));
  return static_cast<uint32_t>(kernel_.origins.size() - 1);
}

Value KernelLowering::name(ir::Builder& at, std::tuple<int, uint32_t, uint32_t> key,
                           const ir::Symbol& symbol) {
  const auto [entry, is_new] = symbols_.try_emplace(key, kernel_.symbols.size());
  if (is_new) kernel_.symbols.push_back(symbol);
  const Value address = at.op(ir::Op::AddressOf, unsigned_type(address_width(symbol.space)), {});
  at.last().index = entry->second;
  return address;
}

Value KernelLowering::address_of(ir::Builder& at, Entity entity) {
  if (entity.kind == Entity::Kind::Routine) return imm64(address_of_routine(entity.index));
  const std::tuple key{static_cast<int>(entity.kind), entity.index, 0U};
  if (entity.kind == Entity::Kind::Shared) {
    const SharedVariable& variable = linked_.shared[entity.index];
    const auto offset = static_cast<uint32_t>(ir::kSharedStart + shared_.offset_of(entity.index));
    return name(at, key,
                {std::string(variable.name), ir::Space::Shared, offset,
                 variable.is_dynamic ? 0 : variable.size});
  }
  const Variable& variable = linked_.variables[entity.index];
  const uint32_t location =
      variable.space == ir::Space::Const ? variable.constant_offset : entity.index;
  return name(at, key, {variable.name, variable.space, location, variable.size});
}

Value KernelLowering::address_of(ir::Builder& at, const Plan& plan, uint32_t local) {
  const CallGraph::Node& node = plan.node;
  const LocalVariable& variable = plan.function->locals[local];
  ir::Symbol symbol{std::string(variable.name), ir::Space::Param, variable.kernel_offset,
                    variable.size};
  if (variable.in_memory) {
    symbol.space = ir::Space::Local;
    symbol.location = static_cast<uint32_t>(node.frame_base + variable.frame_offset);
    if (variable.space == ir::Space::Param) symbol.size = align_up(symbol.size, 8);
  }
  return name(at, {static_cast<int>(Entity::Kind::Routine), node.routine, local}, symbol);
}

Value KernelLowering::stack_pointer() {
  kernel_.has_dynamic_stack = true;
  return stack_pointer_;
}

void KernelLowering::start_stack() {
  const uint32_t start = align_up(kernel_.local_size, kStackAlignment);
  kernel_.local_size = start + kStackSlack;
  builder_.assign(stack_pointer_, imm32(start));
  builder_.assign(stack_limit_, builder_.add(builder_.special(ir::Special::StackSize),
                                             imm32(kernel_.local_size)));
}

// The stack pointer stays a multiple of 8.
Value KernelLowering::push(ir::Builder& at, Value size, uint32_t alignment) {
  const auto round_up = [&](Value value, uint32_t multiple) {
    if (value.is_constant) return imm32(align_up(value.bits, multiple));
    return at.bit_and(at.add(value, imm32(multiple - 1)), imm32(~(multiple - 1)));
  };
  const Value start =
      alignment > 8 ? round_up(stack_pointer(), alignment) : at.copy(stack_pointer());
  const Value end = at.add(start, round_up(size, 8));
  Value overflows = at.below(stack_limit_, end);
  if (!size.is_constant) overflows = at.bit_or(overflows, at.below(stack_limit_, size));
  const uint32_t overflow = at.add_block();
  const uint32_t fits = at.add_block();
  at.branch(overflows, overflow, fits);
  at.enter(overflow);
  at.trap(ir::TrapKind::StackOverflow);
  at.enter(fits);
  at.assign(stack_pointer_, end);
  return start;
}

}  // namespace softwarp::ptx::lower
