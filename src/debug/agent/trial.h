// A launch at full speed that can be taken back, so that its fault can be met again in the
// interpreter, where there are variables to look at.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "debug/agent/relay.h"
#include "engine/launch.h"

namespace softwarp::debug {

// The engines ask for memory before they write it, and get it in pieces, each copied first.
class Trial final : engine::GlobalMemory, Relay {
 public:
  Trial(const engine::Launch& launch, void (*on_stall)());

  std::optional<engine::Fault> run();
  // One of these follows.
  void commit();
  void undo();

 private:
  struct Piece {
    std::byte* host;
    std::vector<std::byte> bytes;
  };

  engine::Span find(uint64_t address, bool for_writing) override;
  bool has_margins(uint64_t address) override { return launch_.memory->has_margins(address); }
  void print(std::string_view text) override;
  void print_assertion(std::string_view text) override;

  const engine::Launch& launch_;
  const uint64_t piece_size_;
  std::mutex mutex_;
  std::map<uint64_t, engine::Span> spans_;  // by where they begin
  std::vector<Piece> pieces_;               // oldest first
  std::deque<std::string> printed_;
  uint64_t printed_size_ = 0;
  std::string assertions_;
};

}  // namespace softwarp::debug
