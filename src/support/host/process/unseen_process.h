// Runs a tool from inside the user's program, whose wait() and SIGCHLD handler never learn of it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::host {

// Returns what it wrote to standard output and standard error, once it has ended. command[0] is a
// path, and `environment` is all that it gets. If the program ends first, the tool goes on.
std::string run_unseen(std::vector<std::string> command, std::vector<std::string> environment,
                       std::string_view input);

// A tool whose standard input and output are a Mailbox (descriptor.h). It starts at the first
// message, and answers until it chooses to end or is hung up on. Its descriptors in the program
// close then.
class UnseenServer {
 public:
  UnseenServer(std::vector<std::string> command, std::vector<std::string> environment);
  UnseenServer(const UnseenServer&) = delete;
  UnseenServer& operator=(const UnseenServer&) = delete;
  // Waits for its end, so that it is not left to a PID 1 that may never reap it.
  ~UnseenServer();

  // Gives nothing if it has ended without an answer.
  std::optional<std::string> ask(std::string_view message);
  // Waits for its end, and gives what it wrote to standard error.
  std::string last_words();

 private:
  struct Link;
  std::shared_ptr<Link> link_;
};

}  // namespace softwarp::host
