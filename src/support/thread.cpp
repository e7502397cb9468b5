#include "support/thread.h"

#include <pthread.h>

#include <csignal>
#include <memory>
#include <utility>

namespace softwarp {
namespace {

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  start->body();
  return nullptr;
}

}  // namespace

bool start_thread(const char* name, std::function<void()> body) {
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
  if (has_started) {
    pthread_detach(thread);
  } else {
    delete start;
  }
  return has_started;
}

}  // namespace softwarp
