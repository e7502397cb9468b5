// An array of zeros that costs memory only where it is written.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

namespace softwarp::check {

struct CallFree {
  void operator()(void* memory) const { std::free(memory); }
};

template <class T>
using ZeroedArray = std::unique_ptr<T[], CallFree>;

template <class T>
ZeroedArray<T> make_zeroed_array(size_t count) {
  void* memory = std::calloc(count + 1, sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return ZeroedArray<T>(static_cast<T*>(memory));
}

}  // namespace softwarp::check
