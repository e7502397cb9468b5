#include "check/host/watch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "support/host/io_hooks.h"

namespace softwarp::check {
namespace {

constexpr uint64_t kHostPage = 4096;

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
  static constexpr host::IoHooks kHooks{lend, take_back, moved};
  if (&softwarp_io_hooks != nullptr) softwarp_io_hooks = &kHooks;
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
  fault_handler_.install(SIGSEGV, on_fault);
  step_handler_.install(SIGTRAP, on_step);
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

// Closes the pages from `begin` to `end` as far as the guards ask, but for those on loan.
void HostWatch::protect(uint64_t begin, uint64_t end) const {
  begin = page_of(begin);
  end = page_after(end);
  for (const bool is_written : {false, true}) {
    const auto applies = [&](const Guard& guard) {
      return guard.range.is_written == is_written && guard.range.begin < end &&
             begin < guard.range.end && (!guard.is_registered || running_work_ == 0);
    };
    for (const Range& pages : pages_guarded(applies)) {
      const int protection = is_written ? PROT_NONE : PROT_READ;
      const uint64_t to = std::min(end, pages.end);
      uint64_t from = std::max(begin, pages.begin);
      for (const Loan& loan : loans_) {
        set_protection(from, std::min(to, loan.begin), protection);
        from = std::max(from, loan.end);
      }
      set_protection(from, to, protection);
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
  registered_hull_.add(begin, end);
}

void HostWatch::add_allocated(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  allocated_hull_.add(begin, end);
  open(begin, end);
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
  std::erase_if(loans_, [&](const Loan& loan) {
    return loan.call == nullptr && loan.begin < end && begin < loan.end;
  });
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

// It takes no lock, since every system call asks.
bool HostWatch::may_watch(uint64_t address) const {
  return allocated_hull_.holds(address) || registered_hull_.holds(address);
}

// These two with the mutex held.
bool HostWatch::is_guarded(uint64_t begin, uint64_t end) const {
  return std::ranges::any_of(guards_, [&](const Guard& guard) {
    return page_of(guard.range.begin) < end && begin < page_after(guard.range.end);
  });
}

void HostWatch::add_loan(Loan loan) {
  loan = {loan.call, page_of(loan.begin), page_after(loan.end)};
  const auto holds_it = [&](const Loan& old) {
    return old.call == loan.call && old.begin <= loan.begin && loan.end <= old.end;
  };
  if (std::ranges::any_of(loans_, holds_it)) return;
  loans_.insert(std::ranges::lower_bound(loans_, loan.begin, {}, &Loan::begin), loan);
  const auto overlaps = [&](const Guard& guard) {
    return guard.range.begin < loan.end && loan.begin < guard.range.end;
  };
  for (const Range& pages : pages_guarded(overlaps))
    open(std::max(loan.begin, pages.begin), std::min(loan.end, pages.end));
}

bool HostWatch::lend(const void* call, uint64_t address, uint64_t size) {
  constexpr uint64_t kLargest = uint64_t{1} << 48;
  if (size == 0 || !instance->may_watch(address)) return false;
  const std::scoped_lock lock(instance->mutex_);
  instance->add_loan({call, address, address + std::min(size, kLargest)});
  return true;
}

void HostWatch::take_back(const void* call) {
  const std::scoped_lock lock(instance->mutex_);
  std::vector<Loan>& loans = instance->loans_;
  for (auto at = loans.begin();
       (at = std::ranges::find(at, loans.end(), call, &Loan::call)) != loans.end();) {
    const Loan loan = *at;
    at = loans.erase(at);
    instance->protect(loan.begin, loan.end);
  }
}

void HostWatch::moved(uint64_t address, uint64_t size, bool writes, const void* caller) {
  if (size == 0 || !instance->may_watch(address)) return;
  std::unique_lock lock(instance->mutex_);
  if (!instance->is_guarded(address, address + size)) return;
  lock.unlock();
  instance->listener_(address, size, writes, capture_stack(caller));
}

bool HostWatch::handle_fault(uint64_t address, host::Interrupted thread) {
  // Another thread may have opened the page since, so ask whose it is and not how it is guarded.
  if (!device::memory::is_in_host_part(address)) {
    const std::scoped_lock lock(mutex_);
    const Range part = registered_part({address, address + 1});
    if (part.begin >= part.end) return false;
  }
  const bool is_clean =
      listener_(address, 1, thread.was_writing(), capture_interrupted_stack(thread.instruction()));
  const uint64_t page = page_of(address);
  const std::scoped_lock lock(mutex_);
  set_protection(page, page + kHostPage, PROT_READ | PROT_WRITE);
  // Linux reads the word of a thread that waits, in a call that nothing of ours comes before.
  if (thread.was_synchronizing()) add_loan({nullptr, page, page + kHostPage});
  if (is_clean && steps_left_ > 0 && ++steps_by_page_[page] <= kMostStepsInPage &&
      stepping_count < stepping.size()) {
    --steps_left_;
    stepping[stepping_count++] = page;
    thread.set_stepping(true);
  }
  return true;
}

void HostWatch::on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_ours =
      info->si_code == SEGV_ACCERR &&
      instance->handle_fault(reinterpret_cast<uint64_t>(info->si_addr), host::Interrupted(context));
  errno = saved_errno;
  if (!is_ours) instance->fault_handler_.pass_on(signal, info, context);
}

void HostWatch::on_step(int signal, siginfo_t* info, void* context) {
  if (stepping_count == 0) return instance->step_handler_.pass_on(signal, info, context);
  const int saved_errno = errno;
  host::Interrupted(context).set_stepping(false);
  const std::scoped_lock lock(instance->mutex_);
  for (; stepping_count > 0; --stepping_count) {
    const uint64_t page = stepping[stepping_count - 1];
    instance->protect(page, page + kHostPage);
  }
  errno = saved_errno;
}

}  // namespace softwarp::check
