// A launch as the debugger sees it. Questions can be asked while its agent waits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debug/symbols/kernel_code.h"
#include "debug/wire/channel.h"

namespace softwarp::debug {

// The code that has been fetched from the program's processes.
struct CodeCache {
  struct Library {
    std::shared_ptr<LinkedCode> linked;
    std::map<uint32_t, KernelCode> kernels;
  };

  Types& types;
  std::map<std::pair<uint64_t, uint32_t>, Library> libraries;  // by process and number
};

// The methods that ask the agent throw Error.
class Launch {
 public:
  Launch(const Channel& channel, uint64_t process, Launching info, CodeCache& cache)
      : channel_(channel), process_(process), info_(std::move(info)), cache_(cache) {}

  const Launching& info() const { return info_; }
  uint64_t process() const { return process_; }
  void send(const Message& message) const { channel_.send(message); }

  const KernelCode& code() const;
  const std::vector<uint64_t>& variables() const;
  Reader reader(Thread thread) const;
  void write(Thread thread, uint64_t address, std::string bytes) const;
  Stack stack(Thread thread) const { return ask<Stack>(Question{Question::OfStack, thread}); }
  Groups groups() const { return ask<Groups>(Question{Question::OfGroups}); }
  bool has_started(uint64_t block, const Groups& groups) const;

  // "(5,0,0)"
  std::string block_text(uint64_t block) const;
  std::string thread_text(uint32_t number) const;
  // "block (0,0,0), thread (5,0,0)"
  std::string describe(Thread thread) const;

  // What the user has asked of this launch, beyond breakpoints.
  Resume motion;
  bool heeds_breakpoints = true;

 private:
  template <class Answer>
  Answer ask(const Message& question) const {
    return std::get<Answer>(exchange(question));
  }
  Message exchange(const Message& question) const;

  const Channel& channel_;
  const uint64_t process_;
  const Launching info_;
  CodeCache& cache_;
  mutable std::optional<std::vector<uint64_t>> variables_;
};

std::string text_of(Triple index);

}  // namespace softwarp::debug
