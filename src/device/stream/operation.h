// The one thing that streams queue and graphs hold: a kind, the regions that it reads and writes, a
// cost, and a body.
//
//   stream.submit(Operation(OperationKind::Library, "cublasSscal",
//                           {{"x", Role::Update, Box::vector(x, n, 1, sizeof(float))}},
//                           {.operations = 1.0 * n},
//                           [=](const Execution& run) { scale(run.view(x), n, alpha); }));
//
// From those alone it is ordered, captured, skipped after a fault, range-checked, and seen by
// `check` and `profile`. What makes an operation is inline, so other shared objects can do it.
#pragma once

#include <any>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "device/stream/cost.h"
#include "device/stream/region.h"

namespace softwarp::device {

class Branches;
class Stream;
class StreamContext;

// A place in a stream's order. Streams count their operations from 1.
struct Position {
  uint64_t stream = 0;  // Stream::id
  uint64_t sequence = 0;
};

enum class OperationKind : uint8_t {
  Empty,
  Kernel,
  Library,  // host code that stands in for kernels, and reaches only the memory that they would
  Copy,
  Fill,
  HostCall,
  Words,
  RecordEvent,
  WaitForEvent,
  Allocate,
  Free,
  Graph,
  Conditional,
  // These two run even after a fault, and cannot be captured.
  Callback,
  Internal,  // a wait, a time stamp, a free in stream order
};

// One run of an operation, as its body sees it. What a body throws becomes the context's sticky
// error.
class Execution {
 public:
  // Where the host reaches what the program's pointer points at.
  template <class T>
  T* view(T* pointer) const {
    return reinterpret_cast<T*>(view(reinterpret_cast<uint64_t>(pointer)));
  }
  virtual std::byte* view(uint64_t address) const = 0;
  // Declares a region that is known only now, and gives the view of its start. Faults unless a
  // kernel could touch it. Call it on the body's own thread.
  virtual std::byte* touch(const Region& region) const = 0;

  // After a fault elsewhere, and at exit. Long work should look now and then.
  virtual bool is_cancelled() const = 0;
  // For an operation that may_wait. False if it was cancelled first.
  virtual bool wait_until(const std::function<bool()>& holds) const = 0;
  [[noreturn]] void fault(int code, std::string_view message) const {
    throw_fault(code, message);
    __builtin_unreachable();
  }
  // For a body that spreads its work over threads. What `part` throws becomes the sticky error,
  // after which parts are skipped.
  virtual void perform_part(const std::function<void()>& part) const = 0;

  StreamContext& context;
  const Position position;
  Branches* const branches;  // that it is a piece of, or null

 protected:
  Execution(StreamContext& context, Position position, Branches* branches)
      : context(context), position(position), branches(branches) {}
  ~Execution() = default;

 private:
  virtual void throw_fault(int code, std::string_view message) const = 0;
};

// A body is a value that can be copied, with at most one of
//   void operator()(const Execution&) const   does the work when its turn has come, or
//   void submit_to(Stream&) const             acts when it is submitted, and queues other
//   operations.
// One with neither is structure of a graph, which a launch takes apart.
class Operation {
 public:
  Operation() = default;

  template <class Body>
  Operation(OperationKind kind, const char* name, std::vector<Region> regions, Cost cost, Body body)
      : kind(kind), name(name), regions(std::move(regions)), cost(cost), body_(std::move(body)) {
    if constexpr (std::invocable<const Body&, const Execution&>) {
      perform_ = [](const std::any& self, const Execution& run) {
        (*std::any_cast<Body>(&self))(run);
      };
    } else if constexpr (requires(Stream& stream) { body.submit_to(stream); }) {
      submit_to_ = [](const std::any& self, Stream& stream) {
        std::any_cast<Body>(&self)->submit_to(stream);
      };
    }
  }

  // From a body that knows its kind, and perhaps has a declare(Operation&) for the rest.
  template <class Body, OperationKind = Body::kKind>
  Operation(Body body) : Operation(Body::kKind, nullptr, {}, {}, std::move(body)) {
    if constexpr (requires(const Body& known) { known.declare(*this); }) as<Body>()->declare(*this);
  }

  // The body, or null if it is of another type.
  template <class Body>
  const Body* as() const {
    return kind == Body::kKind ? std::any_cast<Body>(&body_) : nullptr;
  }
  template <class Body>
  Body* as() {
    return const_cast<Body*>(std::as_const(*this).as<Body>());
  }

  bool outlasts_faults() const { return kind >= OperationKind::Callback; }
  bool can_be_captured() const { return !outlasts_faults(); }
  bool acts_when_submitted() const { return submit_to_ != nullptr; }
  void submit_to(Stream& stream) const { submit_to_(body_, stream); }
  // Does the work on the calling thread, and tells the observer.
  void execute(StreamContext& owner, Position position, Branches* branches = nullptr) const;

  OperationKind kind = OperationKind::Empty;
  // It may not end until other work has run, so it must not keep that work from a thread.
  bool may_wait = false;
  const char* name = nullptr;        // of a library's function; lives as long as the process
  StreamContext* context = nullptr;  // where a graph has to run it; null: anywhere
  std::vector<Region> regions;
  Cost cost;

 private:
  std::any body_;
  void (*perform_)(const std::any&, const Execution&) = nullptr;
  void (*submit_to_)(const std::any&, Stream&) = nullptr;
};

template <std::invocable<const Execution&> Body>
Operation internal_operation(Body body) {
  return {OperationKind::Internal, nullptr, {}, {}, std::move(body)};
}

}  // namespace softwarp::device
