#include "support/thread.h"

#include <pthread.h>

#include <csignal>
#include <optional>
#include <utility>

#include "support/host/identity.h"
#include "support/host/sanitizer.h"

namespace softwarp {
namespace {

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run(void* argument) {
  host::enter_own_code();
  const auto* start = static_cast<Start*>(argument);
  host::name_this_thread(start->name);
  start->body();
  delete start;
  host::leave_own_code();
  return nullptr;
}

std::optional<pthread_t> create(const char* name, std::function<void()> body) {
  auto* start = new Start{name, std::move(body)};
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    sigdelset(&blocked, own);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, nullptr, run, start) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_started) return thread;
  delete start;
  return std::nullopt;
}

}  // namespace

bool start_thread(const char* name, std::function<void()> body) {
  const auto thread = create(name, std::move(body));
  return thread && pthread_detach(*thread) == 0;
}

bool run_in_thread(const char* name, std::function<void()> body) {
  const auto thread = create(name, std::move(body));
  return thread && pthread_join(*thread, nullptr) == 0;
}

}  // namespace softwarp
