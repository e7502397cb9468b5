#include "check/transfers.h"

#include <fmt/core.h>

#include "device/observer.h"

namespace softwarp::check {
namespace {

// One end of a copy, or what a fill writes.
struct Box {
  device::Rows rows;
  uint64_t width, height, depth;
  bool is_written;

  uint64_t row(uint64_t index) const {
    return rows.address + index % height * rows.pitch + index / height * rows.slice_pitch;
  }
  uint64_t row_count() const { return height * depth; }
  uint64_t end() const { return row(row_count() - 1) + width; }
};

Box source_of(const device::Copy& c) { return {c.from, c.width, c.height, c.depth, false}; }
Box target_of(const device::Copy& c) { return {c.to, c.width, c.height, c.depth, true}; }

std::vector<Box> boxes_of(const device::Work& work) {
  std::vector<Box> boxes;
  if (const auto* copy = std::get_if<device::Copy>(&work)) {
    boxes = {source_of(*copy), target_of(*copy)};
  } else if (const auto* fill = std::get_if<device::Fill>(&work)) {
    boxes = {{fill->to, fill->width * fill->element_size, fill->height, fill->depth, true}};
  }
  std::erase_if(boxes, [](const Box& box) { return box.width == 0 || box.row_count() == 0; });
  return boxes;
}

// A range may run on from one mapping into the next.
template <class Visit>
void for_each_part(const Regions& regions, uint64_t address, uint64_t size, Visit visit) {
  for (const uint64_t end = address + size; address < end;) {
    const RegionRef region = regions.find(address);
    if (!region || address == region->end()) return;
    const uint64_t length = std::min(end, region->end()) - address;
    visit(*region, address, length);
    address += length;
  }
}

const char* name_or_default(const char* call) { return call != nullptr ? call : "a copy"; }

std::string is_given(const Operation& operation) {
  return fmt::format("{} is given", name_or_default(operation.call));
}

}  // namespace

std::vector<HostWatch::Range> Transfers::host_ranges(const device::Work& work) const {
  std::vector<HostWatch::Range> ranges;
  for (const Box& box : boxes_of(work)) {
    const RegionRef region = regions_.find(box.rows.address);
    if (region && HostWatch::can_watch(*region) && !region->is_freed) {
      ranges.push_back({box.rows.address, box.end(), box.is_written});
    }
  }
  return ranges;
}

void Transfers::perform(const device::Work& work, const OperationRef& operation) {
  const std::vector<Box> boxes = boxes_of(work);
  for (const Box& box : boxes) {
    // A copy of one word is how the host reads or sets a running kernel's flag.
    const bool is_word = box.width <= sizeof(uint64_t) && box.row_count() == 1;
    const auto use =
        std::make_shared<Use>(Use{operation, box.is_written ? Use::Kind::Write : Use::Kind::Read,
                                  is_word ? Atomicity::System : Atomicity::None});
    for (uint64_t row = 0; row < box.row_count(); ++row) {
      for_each_part(regions_, box.row(row), box.width,
                    [&](Region& region, uint64_t address, uint64_t size) {
                      if (region.is_freed)
                        return report_freed(region, is_given(*operation), operation->stack);
                      history_.add_range(region, address, size, use);
                      if (boxes.size() == 1) region.written.mark(address, size);
                    });
    }
  }
  if (boxes.size() == 2) carry_definedness(std::get<device::Copy>(work), *operation);
}

void Transfers::carry_definedness(const device::Copy& copy, const Operation& operation) {
  const Box from = source_of(copy);
  const Box to = target_of(copy);
  const RegionRef source = regions_.find(from.rows.address);
  const RegionRef target = regions_.find(to.rows.address);
  const bool leaves_device = !device::memory::is_in_window(to.rows.address) ||
                             device::memory::is_in_host_part(to.rows.address);
  uint64_t written = 0;
  for (uint64_t row = 0; row < to.row_count(); ++row) {
    if (source && leaves_device) written += source->written.count_written(from.row(row), to.width);
    if (source && target) {
      target->written.copy(to.row(row), source->written, from.row(row), to.width);
    } else if (target) {
      target->written.mark(to.row(row), to.width);
    }
  }
  if (!source || !leaves_device || written != 0) return;
  journal_.note({Kind::Uninitialized, reinterpret_cast<uintptr_t>(operation.stack)}, [&] {
    Finding finding;
    finding.message = fmt::format(
        "{} copies {} bytes to the host from byte {} of {}, and nothing has written any of them",
        name_or_default(operation.call), to.width * to.row_count(),
        from.rows.address - source->begin, source->describe());
    finding.fix = "See that the kernel or copy that should fill this memory runs, and runs first.";
    finding.places.push_back(host_place("copied", operation.stack));
    source->add_context(finding);
    return finding;
  });
}

void Transfers::report_freed(const Region& region, const std::string& use, const Stack* stack) {
  journal_.note({Kind::UseAfterFree, reinterpret_cast<uintptr_t>(stack)}, [&] {
    Finding finding;
    finding.message = fmt::format("{} {}, which has been freed", use, region.describe());
    finding.fix = "Free the memory once, after its last use.";
    finding.places.push_back(host_place("used", stack));
    region.add_context(finding);
    return finding;
  });
}

void Transfers::explain_refusal(const device::Work& work) {
  const Operation call{.call = device::current_call().name, .stack = capture_call_stack()};
  for (const Box& box : boxes_of(work)) {
    const RegionRef region = regions_.find(box.rows.address);
    if (region && region->is_freed) report_freed(*region, is_given(call), call.stack);
    if (!region || region->is_freed || box.end() <= region->end()) continue;
    journal_.note({Kind::OutOfBounds, reinterpret_cast<uintptr_t>(call.stack)}, [&] {
      Finding finding;
      finding.message =
          fmt::format("{} would {} bytes {} to {} of {}", name_or_default(call.call),
                      box.is_written ? "write" : "read", box.rows.address - region->begin,
                      box.end() - region->begin - 1, region->describe());
      finding.fix = "Check the size, which counts bytes, against that of the allocation.";
      finding.places.push_back(host_place("called", call.stack));
      region->add_context(finding);
      return finding;
    });
  }
}

}  // namespace softwarp::check
