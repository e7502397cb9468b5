#include "support/host/faults.h"

#include <dlfcn.h>
#include <link.h>
#include <ucontext.h>

#include "support/text.h"

namespace softwarp::host {
namespace {

greg_t* registers_in(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs; }

}  // namespace

void ChainedHandler::install(int signal, Function function) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  if (current.sa_sigaction == function) return;
  previous_ = current;
  current.sa_sigaction = function;
  current.sa_flags = SA_SIGINFO | (previous_.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
  sigaction(signal, &current, nullptr);
}

void ChainedHandler::pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction handler = previous_;
  if ((handler.sa_flags & SA_RESETHAND) != 0) previous_.sa_handler = SIG_DFL;
  if (handler.sa_handler == SIG_DFL || handler.sa_handler == SIG_IGN) {
    sigaction(signal, &handler, nullptr);
    // An access faults again, and so a core file or a debugger shows the true cause.
    if (signal != SIGSEGV || info->si_code <= 0) raise(signal);
  } else if ((handler.sa_flags & SA_SIGINFO) != 0) {
    handler.sa_sigaction(signal, info, context);
  } else {
    handler.sa_handler(signal);
  }
}

std::uintptr_t Interrupted::instruction() const { return registers_in(context_)[REG_RIP]; }

bool Interrupted::was_writing() const {
  constexpr greg_t kWrite = 2;
  return (registers_in(context_)[REG_ERR] & kWrite) != 0;
}

bool Interrupted::was_synchronizing() const {
  constexpr std::uint8_t kLockPrefix = 0xf0;
  auto* code = reinterpret_cast<std::uint8_t*>(instruction());  // NOLINT(performance-no-int-to-ptr)
  dl_find_object found;
  return *code == kLockPrefix && _dl_find_object(code, &found) == 0 &&
         contains(found.dlfo_link_map->l_name, "/libc.so");
}

void Interrupted::set_stepping(bool is_stepping) const {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = registers_in(context_)[REG_EFL];
  flags = is_stepping ? flags | kTrapFlag : flags & ~kTrapFlag;
}

}  // namespace softwarp::host
