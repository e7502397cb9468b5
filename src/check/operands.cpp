#include "check/operands.h"

#include <fmt/core.h>

#include <functional>
#include <string_view>

#include "check/host/managed_pages.h"
#include "device/base/process.h"

namespace softwarp::check {
namespace {

using device::Box;
using device::OperationKind;

// Calls `visit(region, address, size)` for the operand's runs of bytes, as far as they are in known
// memory. A run may go on from one mapping into the next.
template <class Visit>
void for_each_part(const RegionView& regions, const device::Region& operand, Visit visit) {
  RegionRef region;
  operand.for_each_run([&](uint64_t address, uint64_t size) {
    for (const uint64_t end = address + size; address < end;) {
      if (!region || address - region->begin >= region->size)
        region = regions.find_or_whole(address);
      if (!region || address == region->end() || region->is_freed) return false;
      const uint64_t length = std::min(end, region->end()) - address;
      visit(*region, address, length);
      address += length;
    }
    return true;
  });
}

// Mappings are parts of one allocation, whose rows may also step over holes.
bool is_all_mapped(const Regions& regions, const device::Region& operand) {
  return operand.box.end() != UINT64_MAX && operand.for_each_run([&](uint64_t at, uint64_t size) {
    for (const uint64_t end = at + size; at < end;) {
      const RegionRef region = regions.find(at);
      if (!region || at == region->end() || region->is_freed) return false;
      if (region->kind != device::MemoryKind::Mapped) return false;
      at = region->end();
    }
    return true;
  });
}

std::string shape_of(const Box& box) {
  const uint64_t unit = box.element_size;
  std::string text = fmt::format("{} elements of {} bytes", box.width / unit, unit);
  if (box.height > 1) {
    text = fmt::format("{} x {}, with a stride of {}", box.height, text, box.rows.pitch / unit);
  }
  if (box.depth > 1) {
    text +=
        fmt::format(", in {} batches that are {} apart", box.depth, box.rows.slice_pitch / unit);
  }
  return text;
}

}  // namespace

// Who asked for the work, and where.
struct Operands::Caller {
  Caller(const device::Operation& work, const char* call, const Stack* stack, RegionView regions)
      : is_library(work.kind == OperationKind::Library),
        name(is_library        ? work.name
             : call != nullptr ? call
                               : "a copy"),
        stack(stack),
        regions(std::move(regions)) {}

  Cause cause(Kind kind, const device::Region& operand) const {
    const std::hash<std::string_view> hash;
    return {kind, reinterpret_cast<uintptr_t>(stack),
            is_library ? hash(name) * 31 + hash(operand.name) : 0};
  }

  const bool is_library;
  const char* const name;
  const Stack* const stack;
  const RegionView regions;
};

std::vector<HostWatch::Range> Operands::host_ranges(
    std::span<const device::Region> operands) const {
  std::vector<HostWatch::Range> ranges;
  for (const device::Region& operand : operands) {
    const Box& box = operand.box;
    const RegionRef region = box.is_empty() ? nullptr : regions_.find(box.rows.address);
    if (region && HostWatch::can_watch(*region) && !region->is_freed) {
      ranges.push_back({box.rows.address, std::min(box.end(), region->end()), operand.writes()});
    }
  }
  return ranges;
}

void Operands::perform(const device::Operation& work, const OperationRef& record) {
  // Inputs first, since an output may be the same memory.
  for (const bool are_read : {true, false}) {
    for (const device::Region& operand : work.regions) {
      if (operand.reads() == are_read && !operand.box.is_empty()) touch(work, operand, record);
    }
  }
  if (const auto* copy = work.as<device::Copy>(); copy && !copy->target().is_empty()) {
    carry_definedness({work, record->call, record->stack, {regions_, record->pools}}, *copy);
  }
}

void Operands::touch(const device::Operation& work, const device::Region& operand,
                     const OperationRef& record) {
  const Caller caller(work, record->call, record->stack, {regions_, record->pools});
  if (const RegionRef region = operand.reads() ? regions_.find(operand.box.rows.address) : nullptr)
    take_in_host_writes(*region);
  const bool is_in_bounds = check_bounds(caller, operand);
  if (caller.is_library && is_in_bounds && operand.reads()) check_written(caller, operand);

  // A copy of one word is how the host reads or sets a running kernel's flag.
  const bool is_word = !caller.is_library && operand.box.size() <= sizeof(uint64_t);
  Use use{record, operand.writes() ? Use::Kind::Write : Use::Kind::Read,
          is_word ? Atomicity::System : Atomicity::None};
  use.library_call = work.name;
  add_to_history(caller, operand, std::make_shared<Use>(std::move(use)));
  if (!operand.writes() || work.kind == OperationKind::Copy) return;
  for_each_part(caller.regions, operand, [](Region& region, uint64_t address, uint64_t size) {
    region.written.mark(address, size);
  });
}

// Short runs, such as a strided vector's, are gathered by the page.
void Operands::add_to_history(const Caller& caller, const device::Region& operand,
                              const UseRef& use) {
  RegionRef kept;
  TouchedPage page;
  PageBytes bytes{};
  const auto add_page = [&] {
    page.touches = {{use, ByteSet(std::exchange(bytes, {}))}};
    if (page.region != nullptr) history_.add(page);
  };
  for_each_part(caller.regions, operand, [&](Region& region, uint64_t address, uint64_t size) {
    const uint64_t offset = address - region.origin();
    if (use->atomicity != Atomicity::None || offset % kPageBytes + size > kPageBytes) {
      history_.add_range(region, address, size, use);
      return;
    }
    if (page.region != &region || page.index != offset / kPageBytes) {
      add_page();
      if (page.region != &region) kept = caller.regions.find_or_whole(address);
      page = {kept.get(), offset / kPageBytes};
    }
    add_bytes(bytes, offset % kPageBytes, static_cast<uint32_t>(size));
  });
  add_page();
}

bool Operands::check_bounds(const Caller& caller, const device::Region& operand) {
  const Box& box = operand.box;
  const RegionRef region = caller.regions.find_or_whole(box.rows.address);
  if (region && region->is_freed) {
    const std::string as = caller.is_library ? fmt::format(", as {},", operand.name) : "";
    report_freed(*region, fmt::format("{} is given{}", caller.name, as), caller.stack);
    return false;
  }
  // A copy may name any memory of the host's.
  if (region ? box.end() <= region->end() || is_all_mapped(regions_, operand) : !caller.is_library)
    return true;
  journal_.note(caller.cause(Kind::OutOfBounds, operand), [&] {
    Finding finding;
    finding.places.push_back(host_place("called", caller.stack));
    if (!region) {
      finding.message = fmt::format("{} is given {:#x} as {}, which is in no CUDA allocation",
                                    caller.name, box.rows.address, operand.name);
      finding.fix = "Pass a pointer to memory that the device can reach, as from cudaMalloc.";
      return finding;
    }
    finding.message = fmt::format(
        "{} would {} bytes {} to {} of {}", caller.name, operand.writes() ? "write" : "read",
        box.rows.address - region->begin, box.end() - region->begin - 1, region->describe());
    finding.fix = "Check the size, which counts bytes, against that of the allocation.";
    if (caller.is_library) {
      finding.message += fmt::format(": {} is {}", operand.name, shape_of(box));
      finding.fix = fmt::format(
          "Check the sizes, leading dimension and strides of {} against its allocation.",
          operand.name);
    }
    region->add_context(finding);
    return finding;
  });
  return false;
}

void Operands::check_written(const Caller& caller, const device::Region& operand) {
  uint64_t total = 0;
  uint64_t missing = 0;
  uint64_t first = 0;
  for_each_part(caller.regions, operand,
                [&](const Region& region, uint64_t address, uint64_t size) {
                  total += size;
                  if (region.written.are_written(address, size)) return;
                  if (missing == 0) {
                    for (first = address;
                         first + 1 < address + size && region.written.are_written(first, 1);) {
                      ++first;
                    }
                  }
                  missing += size - region.written.count_written(address, size);
                });
  const RegionRef region = caller.regions.find_or_whole(first);
  if (missing == 0 || !region || (operand.part == device::Part::Some && missing < total)) return;
  journal_.note(caller.cause(Kind::Uninitialized, operand), [&] {
    Finding finding;
    finding.message = fmt::format(
        "{} reads {}, and nothing has written {} of its {} bytes: the first is byte {} of {}",
        caller.name, operand.name, missing, total, first - region->begin, region->describe());
    finding.fix = fmt::format(
        "See that what should fill {} runs first, and that its sizes and strides are the same "
        "here.",
        operand.name);
    finding.places.push_back(host_place("called", caller.stack));
    region->add_context(finding);
    return finding;
  });
}

void Operands::carry_definedness(const Caller& caller, const device::Copy& copy) {
  const Box from = copy.source();
  const Box to = copy.target();
  const RegionRef source = caller.regions.find_or_whole(from.rows.address);
  const RegionRef target = caller.regions.find_or_whole(to.rows.address);
  const bool leaves_device = !device::memory::is_in_window(to.rows.address) ||
                             device::memory::is_in_host_part(to.rows.address);
  uint64_t written = 0;
  for (uint64_t z = 0; z < to.depth; ++z) {
    for (uint64_t y = 0; y < to.height; ++y) {
      if (source && leaves_device) {
        written += source->written.count_written(from.row(y, z), to.width);
      }
      if (source && target) {
        target->written.copy(to.row(y, z), source->written, from.row(y, z), to.width);
      } else if (target) {
        target->written.mark(to.row(y, z), to.width);
      }
    }
  }
  if (!source || !leaves_device || written != 0) return;
  journal_.note({Kind::Uninitialized, reinterpret_cast<uintptr_t>(caller.stack)}, [&] {
    Finding finding;
    finding.message = fmt::format(
        "{} copies {} bytes to the host from byte {} of {}, and nothing has written any of them",
        caller.name, to.size(), from.rows.address - source->begin, source->describe());
    finding.fix = "See that the kernel or copy that should fill this memory runs, and runs first.";
    finding.places.push_back(host_place("copied", caller.stack));
    source->add_context(finding);
    return finding;
  });
}

void Operands::report_freed(const Region& region, const std::string& use, const Stack* stack) {
  journal_.note({Kind::UseAfterFree, reinterpret_cast<uintptr_t>(stack)}, [&] {
    Finding finding;
    finding.message = fmt::format("{} {}, which has been freed", use, region.describe());
    finding.fix = "Free the memory once, after its last use.";
    finding.places.push_back(host_place("used", stack));
    region.add_context(finding);
    return finding;
  });
}

void Operands::explain_refusal(const device::Operation& work) {
  const Caller caller(work, device::current_call().name, capture_call_stack(), {regions_, {}});
  for (const device::Region& operand : work.regions) check_bounds(caller, operand);
}

}  // namespace softwarp::check
