// Runs a tool from inside the user's program, whose wait() and SIGCHLD handler never learn of it.
#pragma once

#include <initializer_list>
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

// A tool that answers messages (see descriptor.h) on its standard input, until it chooses to end or
// is hung up on. Its descriptors in the program close when it ends.
class UnseenServer {
 public:
  UnseenServer(std::vector<std::string> command, std::vector<std::string> environment);
  UnseenServer(const UnseenServer&) = delete;
  UnseenServer& operator=(const UnseenServer&) = delete;
  // Waits for its end, so that it is not left to a PID 1 that may never reap it.
  ~UnseenServer();

  // Gives nothing if it has ended without an answer.
  std::optional<std::string> ask(std::initializer_list<std::string_view> messages);
  // Waits for its end, and gives what it wrote to standard output and standard error.
  std::string last_words();

 private:
  struct Link;
  std::shared_ptr<Link> link_;
};

}  // namespace softwarp::host
