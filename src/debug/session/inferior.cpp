#include "debug/session/inferior.h"

#include <poll.h>

#include <csignal>
#include <vector>

namespace softwarp::debug {

Inferior::Inferior(const std::function<int(const std::string&)>& execute)
    : folder_("softwarp"), listener_(Channel::listen_in(folder_.path())) {
  sigset_t mask;
  sigprocmask(SIG_SETMASK, nullptr, &mask);
  process_.emplace(folder(), [&] {
    // Ctrl-C reaches the whole job, and is meant for the debugger.
    std::signal(SIGINT, SIG_IGN);
    return execute(folder());
  });
  sigprocmask(SIG_SETMASK, &mask, nullptr);
}

Inferior::News Inferior::wait(const Attention& attention) {
  for (;;) {
    peers_.remove_if([&](const Peer& peer) { return &peer == gone_; });
    gone_ = nullptr;
    enum : uint8_t { kUser, kListener, kProcess, kPeers };
    std::vector<pollfd> sources{{attention.descriptor, POLLIN},
                                {listener_.descriptor(), POLLIN},
                                {process_->descriptor(), POLLIN}};
    for (const Peer& peer : peers_) sources.push_back({peer.channel.descriptor(), POLLIN});
    const int ready = poll(sources.data(), sources.size(), attention.period);
    if ((ready == 0 || sources[kUser].revents != 0) && attention.look()) return {};

    size_t at = kPeers;
    for (Peer& peer : peers_) {
      if (sources[at++].revents == 0) continue;
      std::optional<Message> message = peer.channel.receive();
      if (!message) gone_ = &peer;
      if (!message || !std::holds_alternative<Hello>(*message)) return {&peer, std::move(message)};
      peer.hello = std::get<Hello>(*message);
    }
    if (sources[kListener].revents != 0) peers_.push_back({listener_.accept()});
    if (sources[kProcess].revents != 0) return {.end = process_->wait()};
  }
}

void Inferior::interrupt(uint64_t process) const {
  for (const Peer& peer : peers_)
    if (peer.hello.takes_interrupts && peer.hello.process == process)
      peer.channel.send(Interrupt());
}

}  // namespace softwarp::debug
