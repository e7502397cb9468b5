#include "device/stream/operation.h"

#include <fmt/core.h>

#include <new>
#include <optional>
#include <string>

#include "device/base/device.h"
#include "device/memory/memory.h"
#include "device/stream/branches.h"
#include "device/stream/observer.h"
#include "device/stream/polling.h"
#include "device/stream/stream_context.h"
#include "device/stream/supervisor.h"
#include "engine/memory_user.h"

namespace softwarp::device {
namespace {

// No exception that a body would catch.
struct Fault {
  int code;
  std::string message;
};

// The first byte of the region that a kernel could not touch.
std::optional<uint64_t> first_unreachable(const Region& region, engine::GlobalMemory& memory) {
  engine::Span span;
  uint64_t next = 0;
  const auto is_reachable = [&](uint64_t address, uint64_t size) {
    const uint64_t end = saturated(static_cast<unsigned __int128>(address) + size);
    for (next = address;
         next - span.begin < span.size || (span = memory.find(next, region.writes())).size != 0;) {
      next = span.begin + span.size;
      if (next >= end) return true;
    }
    return false;
  };
  const uint64_t start = region.box.rows.address;
  // Nearly always one look settles it. But the gaps between rows need not be mapped.
  if (is_reachable(start, region.box.end() - start)) return std::nullopt;
  if (region.box.end() == UINT64_MAX) return next;
  return region.for_each_run(is_reachable) ? std::nullopt : std::optional(next);
}

Fault current_fault() {
  try {
    throw;
  } catch (const Fault& fault) {
    return fault;
  } catch (const Error& error) {
    return {error.code, ""};
  } catch (const std::bad_alloc&) {
    return {CUDA_ERROR_LAUNCH_FAILED, "the host ran out of memory"};
  } catch (const std::exception& error) {
    return {CUDA_ERROR_UNKNOWN, std::string("internal error: ") + error.what()};
  }
}

class Run final : public Execution {
 public:
  Run(const Operation& operation, StreamContext& context, Position position, Branches* branches)
      : Execution(context, position, branches), operation_(operation) {}

  void check_range(const Region& region) const {
    if (region.box.is_empty()) return;
    const int device = context.device().ordinal();
    const std::optional<uint64_t> bad = first_unreachable(region, memory::view(device));
    if (!bad) return;
    const uint64_t start = region.box.rows.address;
    const std::string cause =
        *bad != start
            ? fmt::format("is {} bytes past the start of the argument. Check its sizes and strides",
                          *bad - start)
            : fmt::format("GPU {} cannot reach. Pass memory that is allocated for that GPU",
                          device);
    fault(CUDA_ERROR_ILLEGAL_ADDRESS,
          fmt::format("illegal address in {}: it would {} {} at {:#x}, which {}.", operation_.name,
                      region.writes() ? "write" : "read", region.name, *bad, cause));
  }

  std::byte* view(uint64_t address) const override { return memory::host_view(address); }
  std::byte* touch(const Region& region) const override {
    if (stream_observer != nullptr && !region.box.is_empty())
      stream_observer->touched(operation_, region);
    check_range(region);
    return view(region.box.rows.address);
  }
  bool is_cancelled() const override { return context.cancelled(); }
  bool wait_until(const std::function<bool()>& holds) const override {
    return poll_until(context, position, [&] {
      if (holds()) return true;
      engine::MemoryUser::pause_if_asked();
      if (branches != nullptr) branches->make_way();
      return false;
    });
  }
  void perform_part(const std::function<void()>& part) const override {
    if (!is_cancelled()) guard(part);
  }

  template <class Work>
  void guard(const Work& work) const {
    try {
      work();
    } catch (...) {
      const Fault fault = current_fault();
      if (stream_observer != nullptr)
        stream_observer->failed(operation_, fault.code, fault.message);
      context.set_fault(fault.code, fault.message);
    }
  }

 private:
  void throw_fault(int code, std::string_view message) const override {
    throw Fault{code, std::string(message)};
  }

  const Operation& operation_;
};

}  // namespace

void Operation::execute(StreamContext& owner, Position position, Branches* branches) const {
  if (perform_ == nullptr) return;
  if (owner.cancelled().load(std::memory_order_relaxed) && !outlasts_faults()) return;
  if (supervisor != nullptr) supervisor->work_began(*this);
  if (stream_observer != nullptr) stream_observer->work_began(position, *this);
  const Run run(*this, owner, position, branches);
  run.guard([&] {
    // A kernel's threads, and the operations within a graph's, say so themselves.
    std::optional<engine::MemoryUser> user;
    if (kind == OperationKind::Library || !regions.empty()) user.emplace();
    // Copies and fills have been checked at the call, by the rules of the host.
    if (kind == OperationKind::Library) {
      for (const Region& region : regions) run.check_range(region);
    }
    perform_(body_, run);
  });
  if (stream_observer != nullptr) stream_observer->work_ended(position, *this);
  if (supervisor != nullptr) supervisor->work_ended(*this);
}

}  // namespace softwarp::device
