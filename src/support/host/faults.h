// Handlers of SIGSEGV and SIGTRAP that stand before the program's own.
#pragma once

#include <signal.h>

#include <cstdint>

namespace softwarp::host {

class ChainedHandler {
 public:
  using Function = void (*)(int signal, siginfo_t* info, void* context);

  // Does nothing if `function` is in place already.
  void install(int signal, Function function);
  // Does what the signal would have done without it.
  void pass_on(int signal, siginfo_t* info, void* context);

 private:
  struct sigaction previous_{};
};

// The thread that a handler has interrupted.
class Interrupted {
 public:
  explicit Interrupted(void* context) : context_(context) {}

  [[nodiscard]] std::uintptr_t instruction() const;
  // Of the access that faulted.
  [[nodiscard]] bool was_writing() const;
  // In an atomic operation of the C library's: on a mutex, a semaphore or their kin.
  [[nodiscard]] bool was_synchronizing() const;
  // While it is set, SIGTRAP comes after each instruction.
  void set_stepping(bool is_stepping) const;

 private:
  void* context_;
};

}  // namespace softwarp::host
