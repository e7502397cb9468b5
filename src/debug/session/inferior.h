// The program under the debugger: its processes, and the connections from their agents.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "debug/wire/channel.h"
#include "support/host/process/kept_process.h"
#include "support/scratch_folder.h"

namespace softwarp::debug {

// How the user is heard while the program runs.
struct Attention {
  int descriptor = -1;
  int period = -1;  // in milliseconds
  // Called when the descriptor can be read, and after each period. True interrupts the program.
  std::function<bool()> look = [] { return false; };
};

// Destroying it kills all the processes.
class Inferior {
 public:
  // One host thread's launches come over it, one after another.
  struct Peer {
    Channel channel;
    Hello hello;
  };

  // One of: a message, a peer that has gone, the program's end, or the user's interruption.
  struct News {
    Peer* peer = nullptr;
    std::optional<Message> message;
    std::optional<host::ProcessEnd> end;
  };

  // `execute` is called in the child, with the folder of the socket.
  explicit Inferior(const std::function<int(const std::string&)>& execute);
  Inferior(const Inferior&) = delete;
  Inferior& operator=(const Inferior&) = delete;
  // An agent whose connection closed first would run on.
  ~Inferior() { process_.reset(); }

  const std::string& folder() const { return folder_.path(); }
  News wait(const Attention& attention);
  void interrupt(uint64_t process) const;

 private:
  ScratchFolder folder_;
  Channel listener_;
  std::optional<host::KeptProcess> process_;
  std::list<Peer> peers_;
  Peer* gone_ = nullptr;
};

}  // namespace softwarp::debug
