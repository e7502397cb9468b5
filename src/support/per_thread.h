// State of one host thread. Unlike a thread_local object, it outlives the program's exit handlers,
// and its first use does not wait for the loader's lock, which dlopen holds around constructors.
#pragma once

#include <pthread.h>

namespace softwarp {

template <class T>
T& per_thread() {
  static thread_local T* instance = nullptr;
  if (instance == nullptr) {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void* object) {
        instance = nullptr;
        delete static_cast<T*>(object);
      });
      return made;
    }();
    instance = new T;
    pthread_setspecific(key, instance);
  }
  return *instance;
}

}  // namespace softwarp
