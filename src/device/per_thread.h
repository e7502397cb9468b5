// State of one host thread. Unlike a thread_local object, it outlives the program's exit handlers.
#pragma once

#include <pthread.h>

namespace softwarp::device {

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

}  // namespace softwarp::device
