// Sees the host touch pinned, managed and registered memory that unfinished work may be using.
//
// Such pages are closed until the host has waited for the work. An access faults, is reported, and
// then runs as a single step with its page open. The device has its own mapping of pinned and
// managed pages. Registered pages it shares with the host, so they are open while any work runs.
// A system call borrows the pages that it is given, which are open until it returns.
#pragma once

#include <signal.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "check/operation.h"
#include "check/region.h"
#include "support/host/faults.h"

namespace softwarp::check {

class HostWatch {
 public:
  struct Range {
    uint64_t begin, end;
    bool is_written;  // by the work, so the host may not even read it
  };
  // Called on the thread that faulted. False if that was a race, and the page can stay open.
  using Listener =
      std::function<bool(uint64_t address, uint64_t size, bool writes, const Stack* stack)>;

  // There is one for each process, and it is never destroyed.
  explicit HostWatch(Listener listener);

  static bool can_always_watch(const Region& region) {
    return region.kind == device::MemoryKind::Pinned || region.kind == device::MemoryKind::Managed;
  }
  static bool can_watch(const Region& region) {
    return can_always_watch(region) || region.kind == device::MemoryKind::Registered;
  }

  // Pinned or managed memory.
  void add_allocated(uint64_t begin, uint64_t end);
  // Only its whole pages are watched: the others may hold anything, even our own data.
  void add_registered(uint64_t begin, uint64_t end);
  void work_began();
  void work_ended();

  // A guess stands for what a kernel might touch, until `drop_guesses`.
  void guard(const OperationRef& operation, std::vector<Range> ranges, bool is_guess = false);
  void drop_guesses(const Operation& operation);
  // Opens what the host has waited for.
  void release(const VectorClock& host_clock);
  void forget(uint64_t begin, uint64_t end);
  // Freed memory stays closed until it is given out again.
  void close(uint64_t begin, uint64_t end);

  // For threads of ours that run the program's code, and have all signals blocked.
  static void admit_signals();

 private:
  struct Guard {
    OperationRef operation;
    Range range;
    bool is_guess;
    bool is_registered;
    uint64_t serial;
  };

  struct Loan {
    const void* call;  // null: until the memory is freed
    uint64_t begin, end;
  };

  // Of all the ranges that there have been.
  struct Hull {
    std::atomic<uint64_t> begin{UINT64_MAX}, end{0};

    void add(uint64_t from, uint64_t to) {
      begin = std::min(begin.load(), from);
      end = std::max(end.load(), to);
    }
    bool holds(uint64_t address) const { return address >= begin && address < end; }
  };

  static void open(uint64_t begin, uint64_t end);
  bool may_watch(uint64_t address) const;
  static bool lend(const void* call, uint64_t address, uint64_t size);
  static void take_back(const void* call);
  static void moved(uint64_t address, uint64_t size, bool writes, const void* caller);
  bool is_guarded(uint64_t begin, uint64_t end) const;
  void add_loan(Loan loan);
  static void on_fault(int signal, siginfo_t* info, void* context);
  static void on_step(int signal, siginfo_t* info, void* context);
  bool handle_fault(uint64_t address, host::Interrupted thread);
  void install_handlers();
  template <class Test>
  void remove_guards(Test test);
  template <class Test>
  std::vector<Range> pages_guarded(Test test) const;
  Range registered_part(Range range) const;
  void protect(uint64_t begin, uint64_t end) const;

  const Listener listener_;
  std::mutex mutex_;
  std::vector<Guard> guards_;                // oldest first
  std::map<uint64_t, uint64_t> registered_;  // the ends of runs of pages, by their beginnings
  Hull allocated_hull_, registered_hull_;
  std::vector<Loan> loans_;  // whole pages, in order of their beginnings
  uint32_t running_work_ = 0;
  uint64_t serial_ = 0;
  std::unordered_map<uint64_t, uint32_t> steps_by_page_;
  uint64_t steps_left_;
  host::ChainedHandler fault_handler_, step_handler_;
};

}  // namespace softwarp::check
