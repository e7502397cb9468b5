// An object that owns threads inside the user's program.
#pragma once

#include <pthread.h>

namespace softwarp {

// Never destroyed, as its threads outlive main. A forked child has none of them, and gets a new
// one.
template <class T>
T& per_process() {
  static T* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new T; });
    return new T;
  }();
  return *instance;
}

}  // namespace softwarp
