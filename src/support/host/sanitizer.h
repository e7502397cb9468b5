// For a program that is built with ThreadSanitizer. It sees our calls of memcpy and free, but not
// the atomic operations that order them. Without it these do nothing.
#pragma once

namespace softwarp::host {

// Between these, the thread's reads and writes are hidden. They nest.
void enter_own_code();
void leave_own_code();

// Stands around a function of the program's that we call. It is ordered after the CUDA calls that
// have begun, and before those that return later.
class ProgramCode {
 public:
  ProgramCode();
  ProgramCode(const ProgramCode&) = delete;
  ProgramCode& operator=(const ProgramCode&) = delete;
  ~ProgramCode();

 private:
  int depth_;
};

}  // namespace softwarp::host
