// A library call as work in a stream. The call declares what it will touch, and queues a body:
//
//   Job job;
//   const float* x = job.reads("x", device_x, vector(n, incx));
//   float* y = job.updates("y", device_y, vector(n, incy));
//   job.costs(2.0 * n, CUDA_R_32F);
//   job.submit(stream, [=] { ... });
//
// Only the body may follow the pointers that it is given. It runs if all ranges are accessible, and
// perhaps many times, in a graph; so it must own copies of what it needs from the host.
#pragma once

#include <driver_types.h>

#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "device/stream/operation.h"
#include "libraries/common/elements.h"
#include "libraries/common/entry.h"

namespace softwarp::libraries {

using device::Part;
using device::Role;

// The elements of an argument: column-major matrices, `stride` elements apart.
struct Extent {
  int64_t rows = 0, columns = 1, ld = 0;
  int64_t count = 1, stride = 0;
  Part part = Part::All;
  int element_size = 0;  // 0: that of the pointer's type, and 1 for void

  Extent batch(int64_t new_count, int64_t new_stride) const {
    return {rows, columns, ld, new_count, new_stride, part, element_size};
  }
  Extent only(Part new_part) const {
    return {rows, columns, ld, count, stride, new_part, element_size};
  }
  Extent of(int size) const { return {rows, columns, ld, count, stride, part, size}; }
  Extent of(cudaDataType type) const { return of(size_of(type)); }
};

inline Extent matrix(int64_t rows, int64_t columns, int64_t ld) { return {rows, columns, ld}; }
// As in BLAS, the pointer is to the lowest address even if the increment is negative.
inline Extent vector(int64_t size, int64_t increment = 1) {
  const int64_t step = increment < 0 ? -increment : increment;
  return step == 1 ? Extent{size, 1, size} : Extent{1, size, step};
}

// A number that was on the host at the call, or that will be on the device when the body runs.
template <class T>
struct Scalar {
  T value{};
  const void* device = nullptr;
  cudaDataType type = kTypeOf<T>;

  T operator*() const { return device != nullptr ? load<T>(type, device) : value; }
  // At the call this can be told only of one on the host.
  bool is_known_zero() const { return device == nullptr && value == T{}; }
};

// Declares ranges. Each function gives the address at which the host reaches `pointer`.
class Accesses {
 public:
  template <class T>
  const T* reads(const char* name, const T* pointer, const Extent& extent) {
    return uses(name, Role::Read, pointer, extent);
  }
  template <class T>
  T* writes(const char* name, T* pointer, const Extent& extent) {
    return uses(name, Role::Write, pointer, extent);
  }
  template <class T>
  T* updates(const char* name, T* pointer, const Extent& extent) {
    return uses(name, Role::Update, pointer, extent);
  }
  template <class T>
  T* uses(const char* name, Role role, T* pointer, const Extent& extent) {
    constexpr int size = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);
    return static_cast<T*>(declare(name, role, pointer, extent, size));
  }

  // For a body that finds its input to be wrong: the context gets a sticky error, as from a kernel.
  [[noreturn]] void fault(int code, std::string_view message) const {
    execution_->fault(code, message);
  }
  const device::Execution& execution() const { return *execution_; }

 protected:
  friend class Job;
  explicit Accesses(const device::Execution* execution) : execution_(execution) {}
  void* declare(const char* name, Role role, const void* pointer, const Extent& extent, int size);

 private:
  const device::Execution* execution_;  // null at the call
  bool takes_host_memory_ = false;
  std::vector<device::Region> regions_;
};

class Job : public Accesses {
 public:
  // It may declare ranges that are known only now, on its own thread. They are checked at once.
  using Body = std::function<void(Accesses& late)>;

  Job() : Accesses(nullptr) {}

  template <class T>
  Scalar<T> scalar(const char* name, const void* pointer, bool is_on_device,
                   cudaDataType type = kTypeOf<T>) {
    if (is_on_device) return {{}, reads(name, pointer, vector(1).of(type)), type};
    require_host_pointer(pointer);
    return {load<T>(type, pointer)};
  }

  // For the profiler's estimate: real operations on inputs of this type.
  void costs(double operations, cudaDataType type, bool uses_tensor_cores = false);
  // The body waits for other streams or processes.
  void may_wait() { may_wait_ = true; }
  // Ranges may be in the host's own memory too, and the call always waits for its work.
  void takes_host_memory() { takes_host_memory_ = true; }

  template <class Function>
  void submit(cudaStream_t stream, Function body) {
    queue(stream, as_body(std::move(body)), false);
  }
  // For a result on the host, which the body writes. It fails in a stream that is being captured,
  // with `status_in_capture` unless that is 0.
  template <class Function>
  void submit_and_wait(cudaStream_t stream, Function body, int status_in_capture = 0) {
    status_in_capture_ = status_in_capture;
    queue(stream, as_body(std::move(body)), true);
  }

 private:
  template <class Function>
  static Body as_body(Function body) {
    if constexpr (std::is_invocable_v<Function, Accesses&>) {
      return body;
    } else {
      return [body = std::move(body)](Accesses&) { body(); };
    }
  }
  void queue(cudaStream_t stream, Body body, bool waits);

  device::Cost cost_;
  bool may_wait_ = false;
  int status_in_capture_ = 0;
};

}  // namespace softwarp::libraries
