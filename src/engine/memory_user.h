// Lets the device move pages of global memory while kernels run: a thread that may write to it is
// a user, and all users can be brought to a standstill.
#pragma once

namespace softwarp::engine {

// Marks this thread for as long as it exists. They may nest.
class MemoryUser {
 public:
  MemoryUser();
  MemoryUser(const MemoryUser&) = delete;
  MemoryUser& operator=(const MemoryUser&) = delete;
  ~MemoryUser();

  // A user that waits for anything calls this again and again. Cheap.
  static void pause_if_asked();
};

// Begins when every user has ended or paused, and keeps it so.
class Standstill {
 public:
  Standstill();
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;
  ~Standstill();
};

}  // namespace softwarp::engine
