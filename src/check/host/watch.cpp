#include "check/host/watch.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace softwarp::check {
namespace {

constexpr uint64_t kHostPage = 4096;
constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kFaultWasWrite = 2;

// A step costs two signals. Past these numbers, only the first access to a page is seen.
constexpr uint32_t kMostStepsInPage = 4096;
constexpr uint64_t kMostSteps = 100'000;

// Older guards go. Each may cost a system call for every later one, and two of the 65,530 mappings
// that Linux allows a process.
constexpr size_t kMostGuards = 1024;

HostWatch* instance = nullptr;

// The pages that this thread's current instruction has been let into.
thread_local constinit std::array<uint64_t, 4> stepping{};
thread_local constinit size_t stepping_count = 0;

uint64_t page_of(uint64_t address) { return address / kHostPage * kHostPage; }
uint64_t page_after(uint64_t address) { return page_of(address + kHostPage - 1); }

void set_protection(uint64_t begin, uint64_t end, int protection) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (begin < end) mprotect(reinterpret_cast<void*>(begin), end - begin, protection);
}

void pass_on(const struct sigaction& handler, int signal, siginfo_t* info, void* context) {
  if (handler.sa_handler == SIG_DFL || handler.sa_handler == SIG_IGN) {
    sigaction(signal, &handler, nullptr);
    raise(signal);
  } else if ((handler.sa_flags & SA_SIGINFO) != 0) {
    handler.sa_sigaction(signal, info, context);
  } else {
    handler.sa_handler(signal);
  }
}

void install(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& previous) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  if (current.sa_sigaction == handler) return;
  previous = current;
  current.sa_sigaction = handler;
  current.sa_flags = SA_SIGINFO | (previous.sa_flags & SA_ONSTACK);
  sigaction(signal, &current, nullptr);
}

void merge_neighbours(std::vector<HostWatch::Range>& ranges) {
  if (ranges.empty()) return;
  std::ranges::sort(ranges, {}, &HostWatch::Range::begin);
  size_t last = 0;
  for (size_t next = 1; next < ranges.size(); ++next) {
    if (ranges[next].is_written == ranges[last].is_written &&
        page_of(ranges[next].begin) <= page_after(ranges[last].end)) {
      ranges[last].end = std::max(ranges[last].end, ranges[next].end);
    } else {
      ranges[++last] = ranges[next];
    }
  }
  ranges.resize(last + 1);
}

}  // namespace

HostWatch::HostWatch(Listener listener) : listener_(std::move(listener)), steps_left_(kMostSteps) {
  instance = this;
}

void HostWatch::admit_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGSEGV);
  sigaddset(&signals, SIGTRAP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

// Each time, because the program may have installed its own since.
void HostWatch::install_handlers() {
  install(SIGSEGV, on_fault, program_fault_handler_);
  install(SIGTRAP, on_step, program_step_handler_);
}

template <class Test>
std::vector<HostWatch::Range> HostWatch::pages_guarded(Test test) const {
  std::vector<Range> pages;
  for (const Guard& guard : guards_) {
    if (test(guard)) pages.push_back({page_of(guard.range.begin), page_after(guard.range.end)});
  }
  merge_neighbours(pages);
  return pages;
}

// Closes the pages from `begin` to `end` as far as the guards ask.
void HostWatch::protect(uint64_t begin, uint64_t end) const {
  begin = page_of(begin);
  end = page_after(end);
  for (const bool is_written : {false, true}) {
    const auto applies = [&](const Guard& guard) {
      return guard.range.is_written == is_written && guard.range.begin < end &&
             begin < guard.range.end && (!guard.is_registered || running_work_ == 0);
    };
    for (const Range& pages : pages_guarded(applies)) {
      set_protection(std::max(begin, pages.begin), std::min(end, pages.end),
                     is_written ? PROT_NONE : PROT_READ);
    }
  }
}

// With the mutex held.
template <class Test>
void HostWatch::remove_guards(Test test) {
  const std::vector<Range> removed = pages_guarded(test);
  if (removed.empty()) return;
  std::erase_if(guards_, test);
  for (const Range& pages : removed) {
    open(pages.begin, pages.end);
    protect(pages.begin, pages.end);
  }
  if (guards_.empty()) steps_by_page_.clear();
}

HostWatch::Range HostWatch::registered_part(Range range) const {
  const auto next = registered_.lower_bound(range.end);
  if (next == registered_.begin()) return {};
  const auto [begin, end] = *std::prev(next);
  return {std::max(range.begin, begin), std::min(range.end, end), range.is_written};
}

void HostWatch::add_registered(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  if (page_after(begin) < page_of(end)) registered_[page_after(begin)] = page_of(end);
}

void HostWatch::work_began() {
  const std::scoped_lock lock(mutex_);
  if (++running_work_ > 1 || registered_.empty()) return;
  for (const Range& pages : pages_guarded(std::mem_fn(&Guard::is_registered))) {
    open(pages.begin, pages.end);
  }
}

void HostWatch::work_ended() {
  const std::scoped_lock lock(mutex_);
  if (--running_work_ > 0 || registered_.empty()) return;
  for (const Range& pages : pages_guarded(std::mem_fn(&Guard::is_registered))) {
    protect(pages.begin, pages.end);
  }
}

void HostWatch::guard(const OperationRef& operation, std::vector<Range> ranges, bool is_guess) {
  if (ranges.empty()) return;
  const std::scoped_lock lock(mutex_);
  install_handlers();
  for (Range& range : ranges) {
    if (!device::memory::is_in_host_part(range.begin)) range = registered_part(range);
  }
  std::erase_if(ranges, [](const Range& range) { return range.begin >= range.end; });
  merge_neighbours(ranges);
  ranges.resize(std::min(ranges.size(), kMostGuards));
  for (const Range& range : ranges) {
    std::erase_if(guards_, [&](const Guard& old) {
      return old.operation->timeline == operation->timeline && old.is_guess == is_guess &&
             old.operation->time <= operation->time && old.range.is_written <= range.is_written &&
             old.range.begin >= range.begin && old.range.end <= range.end;
    });
    guards_.push_back(
        {operation, range, is_guess, !device::memory::is_in_host_part(range.begin), ++serial_});
    protect(range.begin, range.end);
  }
  if (guards_.size() > kMostGuards) {
    const uint64_t first_kept = guards_[guards_.size() - kMostGuards / 2].serial;
    remove_guards([&](const Guard& guard) { return guard.serial < first_kept; });
  }
}

void HostWatch::drop_guesses(const Operation& operation) {
  const std::scoped_lock lock(mutex_);
  remove_guards([&](const Guard& guard) {
    return guard.is_guess && guard.operation->timeline == operation.timeline &&
           guard.operation->time <= operation.time;
  });
}

void HostWatch::release(const VectorClock& host_clock) {
  const std::scoped_lock lock(mutex_);
  remove_guards([&](const Guard& guard) { return guard.operation->is_known_to(host_clock); });
}

void HostWatch::forget(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  registered_.erase(registered_.lower_bound(begin), registered_.lower_bound(end));
  remove_guards(
      [&](const Guard& guard) { return guard.range.begin < end && begin < guard.range.end; });
}

void HostWatch::close(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  install_handlers();
  set_protection(page_of(begin), page_after(end), PROT_NONE);
}

void HostWatch::open(uint64_t begin, uint64_t end) {
  set_protection(page_of(begin), page_after(end), PROT_READ | PROT_WRITE);
}

bool HostWatch::handle_fault(uint64_t address, ucontext_t& context) {
  // Another thread may have opened the page since, so ask whose it is and not how it is guarded.
  if (!device::memory::is_in_host_part(address)) {
    const std::scoped_lock lock(mutex_);
    const Range part = registered_part({address, address + 1});
    if (part.begin >= part.end) return false;
  }
  greg_t* registers = context.uc_mcontext.gregs;
  const bool is_clean = listener_(address, (registers[REG_ERR] & kFaultWasWrite) != 0,
                                  capture_interrupted_stack(registers[REG_RIP]));
  const uint64_t page = page_of(address);
  const std::scoped_lock lock(mutex_);
  set_protection(page, page + kHostPage, PROT_READ | PROT_WRITE);
  if (is_clean && steps_left_ > 0 && ++steps_by_page_[page] <= kMostStepsInPage &&
      stepping_count < stepping.size()) {
    --steps_left_;
    stepping[stepping_count++] = page;
    registers[REG_EFL] |= kTrapFlag;
  }
  return true;
}

void HostWatch::on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_ours = info->si_code == SEGV_ACCERR &&
                       instance->handle_fault(reinterpret_cast<uint64_t>(info->si_addr),
                                              *static_cast<ucontext_t*>(context));
  errno = saved_errno;
  if (!is_ours) pass_on(instance->program_fault_handler_, signal, info, context);
}

void HostWatch::on_step(int signal, siginfo_t* info, void* context) {
  if (stepping_count == 0) return pass_on(instance->program_step_handler_, signal, info, context);
  const int saved_errno = errno;
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  const std::scoped_lock lock(instance->mutex_);
  for (; stepping_count > 0; --stepping_count) {
    const uint64_t page = stepping[stepping_count - 1];
    instance->protect(page, page + kHostPage);
  }
  errno = saved_errno;
}

}  // namespace softwarp::check
