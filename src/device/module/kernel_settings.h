// What the program may change of a kernel on one device, or of its function in one context.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <climits>

namespace softwarp::device {

class KernelSettings {
 public:
  // What is set on a function wins. The rest comes from its kernel, whenever that is set.
  KernelSettings(const KernelSettings* of_kernel = nullptr) : of_kernel_(of_kernel) {
    for (std::atomic<int>& value : values_) value.store(kUnset, std::memory_order_relaxed);
  }

  // By CUfunction_attribute, from MAX_DYNAMIC_SHARED_SIZE_BYTES on.
  void set(int attribute, int value) { values_[attribute - kFirst] = value; }
  int get(int attribute, int otherwise = 0) const {
    const int value = values_[attribute - kFirst].load(std::memory_order_relaxed);
    if (value != kUnset) return value;
    return of_kernel_ != nullptr ? of_kernel_->get(attribute, otherwise) : otherwise;
  }

  int shared_carveout() const {
    return get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1);
  }

 private:
  static constexpr int kFirst = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  static constexpr int kLast = CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE;
  static constexpr int kUnset = INT_MIN;

  const KernelSettings* const of_kernel_;
  std::array<std::atomic<int>, kLast - kFirst + 1> values_;
};

}  // namespace softwarp::device
