#include "check/kernel/screen/gathers.h"

#include <algorithm>
#include <bit>

#include "check/kernel/screen/footprint.h"

namespace softwarp::check {
namespace {

using ir::AccessKind;
using ir::imm32;
using ir::Op;
using ir::Space;
using ir::Value;
using From = Derivation::Kind;

constexpr uint64_t kMarksPerThread = 512, kFewMarks = 1 << 18;
constexpr uint32_t kLargestElement = 16;

// What the kernel is given of a plane.
struct PlaneParameters {
  uint64_t origin;  // the address that the first mark stands for
  uint64_t beyond;  // the mark for all addresses past the object, or far before it
  uint64_t marks;
};

uint32_t after_parameters(const ir::Kernel& kernel) { return (kernel.parameter_size + 7) & ~7U; }

// In whole pages, with room for the mark beyond.
uint64_t marks_for(const Object& object, uint32_t size) {
  return ((object.region->end() - object.region->origin()) / kPageBytes + 1) * kPageBytes / size;
}

}  // namespace

GatherWriter::GatherWriter(const ProvenancePlan& plan, const KernelFacts& facts,
                           ir::Builder& builder)
    : plan_(plan), facts_(facts), b_(builder), first_parameter_(after_parameters(b_.kernel())) {
  for (const auto [in, block] : plan.code().places) {
    if (in->op == Op::Store || in->op == Op::Atomic) written_.push_back(plan.of(in->operands[0]));
  }
}

bool GatherWriter::mark(uint32_t pc, const ir::Instruction& running) {
  const Site& site = facts_.site_at(pc);
  if (running.op != Op::Load || site.is_strong) return false;
  const Derivation from = plan_.of(plan_.code().at(pc).operands[0]);
  const bool is_global =
      from.kind == From::Parameter ||
      (from.kind == From::Symbol && facts_.symbols[from.index].space == Space::Global);
  const auto size = static_cast<uint32_t>(running.size * running.results.size());
  if (!is_global || running.space > Space::Global || size > kLargestElement ||
      std::ranges::count(written_, from) != 0)
    return false;

  auto gather = std::ranges::find_if(
      gathers, [&](const Gather& known) { return known.from == from && known.size == size; });
  if (gather == gathers.end()) gather = gathers.insert(gather, {from, size, {}});
  b_.kernel().parameter_size = first_parameter_ + gathers.size() * sizeof(PlaneParameters);
  auto user = std::ranges::find_if(gather->sites, [&](uint32_t other) {
    return facts_.sites[other].line == site.line || !facts_.has_source_line(site);
  });
  if (user - gather->sites.begin() == UINT8_MAX) return false;
  if (user == gather->sites.end()) user = gather->sites.insert(user, facts_.site_numbers[pc]);

  const auto parameter = [&](size_t offset) {
    const size_t start = first_parameter_ + (gather - gathers.begin()) * sizeof(PlaneParameters);
    return b_.load(ir::Type::U64, 8, {Space::Param, imm32(start + offset)});
  };
  const Value position = b_.sub(b_.flatten({running.space, running.operands[0], running.offset}),
                                parameter(offsetof(PlaneParameters, origin)));
  const Value cell = b_.op(Op::Min, ir::Type::U64,
                           {b_.shr(position, imm32(std::countr_zero(size))),
                            parameter(offsetof(PlaneParameters, beyond))});
  const ir::Address mark{Space::Global, b_.add(parameter(offsetof(PlaneParameters, marks)), cell)};
  // Other cores read the same cells, so a mark is written only if it is news.
  b_.when(b_.eq(b_.load(ir::Type::U32, 1, mark), imm32(0)),
          [&] { b_.store(1, mark, imm32(user - gather->sites.begin() + 1)); });
  return true;
}

bool GatherPlanes::suit(const LaunchState& launch, std::span<const Gather> gathers,
                        std::span<const Event> events) {
  std::vector<const Object*> written;
  for (const Event& event : events) {
    if (event.space == Space::Global && !event.probes.empty() &&
        event.probes.back().kind != AccessKind::Read)
      written.push_back(launch.object_of(event.from));
  }
  if (std::ranges::count(written, nullptr) != 0) return false;
  uint64_t marks = 0;
  for (const Gather& gather : gathers) {
    const Object* object = launch.object_of(gather.from);
    if (object == nullptr || object->begin % gather.size != 0 ||
        !can_screen(*object->region, false) || std::ranges::count(written, object) != 0)
      return false;
    marks += marks_for(*object, gather.size);
  }
  const uint64_t threads = launch.launch.grid.count() * launch.threads_per_block();
  return launch.launch.parameters.size() <= after_parameters(launch.kernel) &&
         marks <= kFewMarks + threads * kMarksPerThread;
}

GatherPlanes::GatherPlanes(const LaunchState& launch, std::span<const Gather> gathers)
    : parameters_(launch.launch.parameters.begin(), launch.launch.parameters.end()) {
  if (gathers.empty()) return;
  size_t size = engine::kGlobalMargin;
  for (const Gather& gather : gathers) {
    planes_.push_back({gather, *launch.object_of(gather.from), size});
    size += marks_for(planes_.back().object, gather.size);
  }
  // It is kept for the next launch, since fresh pages cost a fault each.
  static std::vector<std::byte>& memory = *new std::vector<std::byte>;
  memory.assign(size + engine::kGlobalMargin, {});
  marks_ = memory;
  parameters_.resize(after_parameters(launch.kernel));
  for (const Plane& plane : planes_) {
    const Region& region = *plane.object.region;
    const PlaneParameters words{region.origin(),
                                (region.end() - region.origin()) / plane.gather.size,
                                span().begin + plane.start};
    const auto bytes = std::as_bytes(std::span(&words, 1));
    parameters_.insert(parameters_.end(), bytes.begin(), bytes.end());
  }
}

engine::Span GatherPlanes::span() const {
  return {reinterpret_cast<uint64_t>(marks_.data()), marks_.size(), marks_.data()};
}

void GatherPlanes::add_imprints(std::vector<Imprint>& imprints) const {
  std::vector<Imprint::Draft> parts;
  for (const auto& [gather, object, start] : planes_) {
    const Region& region = *object.region;
    const auto* marks = reinterpret_cast<const uint8_t*>(marks_.data()) + start;
    const std::span before(marks, (region.begin - region.origin()) / gather.size);
    if (marks[(region.end() - region.origin()) / gather.size] != 0 ||
        std::ranges::any_of(before, [](uint8_t mark) { return mark != 0; }))
      doubt("an access leaves its object");
    Imprint imprint(object.region);
    const uint32_t cells = kPageBytes / gather.size;
    for (uint64_t page = 0; page < marks_for(object, gather.size) / cells; ++page) {
      parts.clear();
      add_parts(parts, marks + page * cells, std::countr_zero(gather.size), gather.sites,
                AccessKind::Read);
      imprint.add(page, 1, parts);
    }
    if (!imprint.is_all_written(region)) doubt("an access reads what nothing has written");
    imprints.push_back(std::move(imprint));
  }
}

}  // namespace softwarp::check
