// Accesses that leave the object that their pointer came from, or go to one that is gone.
#include <fmt/core.h>

#include <bit>

#include "check/kernel/state/rule.h"
#include "device/memory/memory.h"

namespace softwarp::check {
namespace {

using engine::Lanes;

std::string stray_address(const Visit& visit, uint64_t address) {
  constexpr uint64_t kNearNull = 1 << 20;
  if (visit.space != ir::Space::Global) {
    return fmt::format("address {:#x}, beyond the end of its {} memory", address,
                       ir::name_of(visit.space));
  }
  if (address < kNearNull) return fmt::format("address {:#x}, through a null pointer", address);
  return fmt::format("address {:#x}, which is {}", address,
                     device::memory::is_in_window(address) ? "in no allocation"
                                                           : "not memory that a GPU can reach");
}

const char* fix_for(Kind kind, const Visit& visit, const Object* object) {
  if (kind == Kind::UseAfterFree) return "Free the memory after the last kernel that uses it.";
  if (object == nullptr && visit.space == ir::Space::Global) {
    return "Give kernels only pointers from cudaMalloc and its kin, and check that those calls "
           "succeeded.";
  }
  if (object != nullptr && object->symbol != nullptr && object->symbol->size == 0) {
    return "Check the index, and the number of bytes in the launch's third argument: "
           "<<<blocks, threads, bytes>>>.";
  }
  return "Check the index, and guard the access where there are more threads than elements: "
         "if (i < n).";
}

// Whether only bytes that nothing needs lie outside the range.
bool is_merely_widened(const Visit& visit, uint32_t lane, uint64_t begin, uint64_t size) {
  const uint32_t used = ~visit.site.unused_bytes & low_bits(visit.size);
  const uint64_t offset = visit.addresses[lane] - begin;
  return visit.site.unused_bytes != 0 && offset + std::countr_zero(used) < size &&
         offset + std::bit_width(used) <= size;
}

class Bounds final : public Rule {
 public:
  static constexpr Stage kStage = Stage::First;
  static constexpr bool kIsScreened = true;
  using Rule::Rule;

  uint32_t screen(const Visit& visit) override;

 private:
  // These report the lanes that break their rule, and give those that are wholly inside.
  uint32_t within_pointee(const Visit& visit) const;
  uint32_t within_space(const Visit& visit, uint32_t mask) const;

  bool may_be_meant(const Object& object, uint64_t address) const;
  void report_stray(const Visit& visit) const;
  void report(Kind kind, const Visit& visit, uint32_t lane, const Object* object) const;
  void report_exited_block(const Visit& visit) const;
};

uint32_t Bounds::screen(const Visit& visit) {
  uint32_t mask = within_pointee(visit);
  if (visit.space == ir::Space::Global) {
    if (visit.is_stray && mask != 0) report_stray(visit);
    return mask;
  }
  const Object* common = visit.provenance.common;
  if (common == nullptr || common->space != visit.space) mask = within_space(visit, mask);
  // The access may race as well, so the other rules still get it.
  if (mask != 0 && visit.space == ir::Space::Shared &&
      block_.cluster->shared[visit.rank].has_exited)
    report_exited_block(visit);
  return mask;
}

// Whether a pointer that seems to come from `object` may be meant for the one at `address`. Where
// objects touch, the end of one is the start of the next. And a stencil's origin, such as
// `image - width`, may lie anywhere in another allocation.
bool Bounds::may_be_meant(const Object& object, uint64_t address) const {
  if (!object.region || object.holds(address, 1)) return false;
  const RegionRef other = launch_.regions.find(address);
  if (!other || other->is_freed || other == object.region) return false;
  const bool has_red_zone =
      object.region->name.empty() && !object.region->kernel && !object.region->whole;
  return other->end() == object.begin ||
         (has_red_zone &&
          std::atomic_ref(object.has_inner_pointers).load(std::memory_order_relaxed));
}

uint32_t Bounds::within_pointee(const Visit& visit) const {
  const Provenance provenance = visit.provenance;
  if (const Object* common = provenance.common; common != nullptr && visit.is_inside(*common) &&
                                                !(common->region && common->region->is_freed)) {
    return visit.mask;
  }
  uint32_t good = visit.mask;
  for (const uint32_t lane : Lanes(visit.mask)) {
    const Object* object = provenance[lane];
    if (object == nullptr || object->space != visit.space) continue;
    const uint64_t address = visit.addresses[lane];
    if (may_be_meant(*object, address)) continue;
    if (object->region && object->region->is_freed) {
      report(Kind::UseAfterFree, visit, lane, launch_.objects.global_at(object->begin));
    } else if (object->holds(address, visit.size)) {
      continue;
    } else if (!is_merely_widened(visit, lane, object->begin, object->size)) {
      report(Kind::OutOfBounds, visit, lane, object);
    }
    good &= ~(1U << lane);
  }
  return good;
}

uint32_t Bounds::within_space(const Visit& visit, uint32_t mask) const {
  uint64_t end = launch_.launch.parameters.size();
  if (visit.space == ir::Space::Shared) end = launch_.shared_end();
  if (visit.space == ir::Space::Local) end = launch_.local_end();
  if (visit.space == ir::Space::Const) end = launch_.launch.constants.size();
  if (visit.lowest + visit.extent <= end) return mask;
  uint32_t good = mask;
  for (const uint32_t lane : Lanes(mask)) {
    if (visit.addresses[lane] + visit.size <= end) continue;
    if (!is_merely_widened(visit, lane, 0, end)) report(Kind::OutOfBounds, visit, lane, nullptr);
    good &= ~(1U << lane);
  }
  return good;
}

void Bounds::report_stray(const Visit& visit) const {
  const uint32_t lane = *Lanes(visit.mask);
  const uint64_t address = visit.addresses[lane];
  const Object* object = visit.object;
  if (object == nullptr || address == object->region->end()) {
    report(Kind::OutOfBounds, visit, lane,
           launch_.objects.of_region(launch_.regions.nearest(address)));
  } else if (object->region->is_freed) {
    report(Kind::UseAfterFree, visit, lane, object);
  } else if (object->region->kind != device::MemoryKind::Mapped &&
             !is_merely_widened(visit, lane, object->begin, object->size)) {
    report(Kind::OutOfBounds, visit, lane, object);
  }
}

void Bounds::report(Kind kind, const Visit& visit, uint32_t lane, const Object* object) const {
  // The other rules will not see the write, and its bytes are not to be reported as unwritten too.
  if (visit.kind != ir::AccessKind::Read && visit.space == ir::Space::Shared)
    block_.cluster->shared[visit.rank].written.mark(visit.addresses[lane], visit.size);
  if (visit.kind != ir::AccessKind::Read && visit.object != nullptr)
    visit.object->region->written.mark(visit.addresses[lane], visit.size);
  const uint32_t origin = visit.step.instruction.origin;
  launch_.note(kind, origin, origin, [&](Finding& finding) {
    const uint64_t address = visit.addresses[lane];
    const std::string thread = block_.thread_name(visit.thread(lane));
    const bool is_stray = object == nullptr && kind == Kind::OutOfBounds;
    finding.message = fmt::format(
        "{} {} {} byte{} at {}", thread, verb_of(visit.kind), visit.size, visit.size > 1 ? "s" : "",
        is_stray ? stray_address(visit, address) : launch_.byte_name(visit.space, address, object));
    if (kind == Kind::UseAfterFree) finding.message += ", which has been freed";
    finding.fix = fix_for(kind, visit, object);
    finding.places.push_back(launch_.facts->place(origin, noun_of(visit.kind)));
    if (object != nullptr && object->region) object->region->add_context(finding);
  });
}

void Bounds::report_exited_block(const Visit& visit) const {
  const uint32_t origin = visit.step.instruction.origin;
  launch_.note(Kind::UseAfterFree, origin, origin, [&](Finding& finding) {
    const uint32_t lane = *Lanes(visit.mask);
    finding.message =
        fmt::format("{} {} {} in {}, which has exited", block_.thread_name(visit.thread(lane)),
                    verb_of(visit.kind), launch_.byte_name(visit.space, visit.addresses[lane]),
                    launch_.block_name(block_.block_of_rank(visit.rank)));
    finding.fix = "End the kernel with cluster.sync(), so that no block leaves too early.";
    finding.places.push_back(launch_.facts->place(origin, noun_of(visit.kind)));
  });
}

const Registration<Bounds> registration("bounds");

}  // namespace
}  // namespace softwarp::check
