#include "engine/memory_user.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace softwarp::engine {
namespace {

alignas(64) std::atomic<uint32_t> users{0};
alignas(64) std::atomic<bool> is_closed{false};
thread_local constinit uint32_t depth = 0;

void doze() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

// Either the user sees the gate closed, or the standstill sees the user.
void enter() {
  for (++users; is_closed; ++users) {
    --users;
    while (is_closed) doze();
  }
}

}  // namespace

MemoryUser::MemoryUser() {
  if (depth++ == 0) enter();
}

MemoryUser::~MemoryUser() {
  if (--depth == 0) --users;
}

void MemoryUser::pause_if_asked() {
  if (!is_closed.load(std::memory_order_relaxed) || depth == 0) return;
  --users;
  enter();
}

Standstill::Standstill() {
  while (is_closed.exchange(true)) doze();
  while (users != 0) doze();
}

Standstill::~Standstill() { is_closed = false; }

}  // namespace softwarp::engine
