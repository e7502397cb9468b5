// Tells a user at a terminal how far a long run has come.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace softwarp::profile {

class Progress {
 public:
  // Stays silent unless `file` is a terminal.
  explicit Progress(int file, uint64_t patience_ns = 1'000'000'000);

  struct Launch {
    std::string_view kernel;
    uint64_t blocks = 0;
    uint64_t next_update = 0;
    bool is_shown = false;
  };

  Launch begin(std::string_view kernel, uint64_t blocks);
  // A long launch keeps one line up to date, and removes it at its end.
  void update(Launch& launch, uint64_t blocks_begun) const;
  // Many short launches get a line now and then, ever more rarely.
  void end(const Launch& launch);

 private:
  void show(std::string_view text) const;

  int file_;
  bool is_terminal_;
  uint64_t patience_;
  uint64_t start_;
  std::atomic<uint64_t> next_line_;
  std::atomic<uint64_t> launches_ = 0;
};

}  // namespace softwarp::profile
