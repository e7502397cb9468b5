// A child that does not outlive this process, and neither do its descendants and its files.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include <functional>
#include <string>

namespace softwarp::host {

struct ProcessEnd {
  int exit_status = 0;  // 128 + signal, if a signal ended it
  int signal = 0;
  bool has_returned = false;  // from its body, and so did not become another program
};

class KeptProcess {
 public:
  // Forks, and runs `body` in the child, whose status it gives. `folder` is removed with this
  // object, even if SIGKILL ends this process. There must be no other threads.
  KeptProcess(const std::string& folder, const std::function<int()>& body);
  KeptProcess(const KeptProcess&) = delete;
  KeptProcess& operator=(const KeptProcess&) = delete;
  ~KeptProcess();

  // Passes on the signals that ask this process to stop. If one ends the child, its descendants
  // are ended too. Call it once.
  ProcessEnd wait();
  // It can be read once the child has ended.
  int descriptor() const { return line_; }

 private:
  pid_t keeper_ = 0;
  int line_ = -1;
  sigset_t mask_before_{};
};

// Ends this process by the child's signal, if there was one; otherwise returns its status.
int end_like(const ProcessEnd& end);

}  // namespace softwarp::host
