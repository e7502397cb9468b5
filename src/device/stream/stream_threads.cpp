#include "device/stream/stream_threads.h"

#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "device/base/kernel_output.h"
#include "device/stream/stream_context.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::device {
namespace {

using Job = std::function<void()>;

constexpr auto kIdleTimeBeforeExit = std::chrono::seconds(2);
constexpr size_t kMostIdleThreads = 256;

thread_local constinit bool is_ours = false;

struct Mailbox {
  std::condition_variable filled;
  Job job;
};

struct IdleThreads {
  std::mutex mutex;                               // guards the mailboxes too
  std::vector<std::shared_ptr<Mailbox>> waiting;  // the last has the warmest caches
};

IdleThreads& idle() {
  static auto* const instance = new IdleThreads;
  return *instance;
}

// Nothing if the thread is to end.
Job wait_for_job(const std::shared_ptr<Mailbox>& mailbox) {
  std::unique_lock lock(idle().mutex);
  if (idle().waiting.size() == kMostIdleThreads) return nullptr;
  idle().waiting.push_back(mailbox);
  const auto has_job = [&] { return mailbox->job != nullptr; };
  if (!mailbox->filled.wait_for(lock, kOutputDelay, has_job)) {
    lock.unlock();
    for (StreamContext* context : all_active<StreamContext>()) context->output().flush_if_overdue();
    lock.lock();
    if (!mailbox->filled.wait_for(lock, kIdleTimeBeforeExit, has_job)) {
      std::erase(idle().waiting, mailbox);
    }
  }
  return std::exchange(mailbox->job, nullptr);
}

void serve(Job job) {
  is_ours = true;
  for (const auto mailbox = std::make_shared<Mailbox>(); job; job = wait_for_job(mailbox)) {
    std::fesetenv(FE_DFL_ENV);
    std::exchange(job, nullptr)();
  }
}

bool give_to_idle_thread(Job& job) {
  std::unique_lock lock(idle().mutex);
  if (idle().waiting.empty()) return false;
  const std::shared_ptr<Mailbox> mailbox = std::move(idle().waiting.back());
  idle().waiting.pop_back();
  mailbox->job = std::move(job);
  lock.unlock();
  mailbox->filled.notify_one();
  return true;
}

}  // namespace

void run_on_stream_thread(Job job) {
  constexpr int kTriesBeforeSaying = 2000;
  for (int tries = 1; !give_to_idle_thread(job); ++tries) {
    if (start_thread("softwarp-stream", [job]() mutable { serve(std::move(job)); })) return;
    if (tries == kTriesBeforeSaying) {
      say_once(
          "a stream waits for a thread, which the system refuses. Raise `ulimit -u` or the "
          "container's limit of processes, or use fewer streams at once.");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool is_stream_thread() { return is_ours; }

}  // namespace softwarp::device
