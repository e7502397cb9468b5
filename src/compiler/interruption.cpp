#include "compiler/interruption.h"

#include <csignal>

#include "compiler/error.h"

namespace softwarp::compiler {
namespace {

volatile std::sig_atomic_t is_interrupted = 0;

}  // namespace

void defer_interruption() {
  if (std::signal(SIGINT, [](int) { is_interrupted = 1; }) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
}

void stop_if_interrupted() {
  if (is_interrupted != 0) throw ToolFailed{128 + SIGINT};
}

void deliver_interruption() {
  if (is_interrupted == 0) return;
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

}  // namespace softwarp::compiler
