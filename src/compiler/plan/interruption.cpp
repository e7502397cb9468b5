#include "compiler/plan/interruption.h"

#include <csignal>

#include "compiler/error.h"

namespace softwarp::compiler {
namespace {

volatile std::sig_atomic_t received = 0, running_tool = 0;

void pass_on(int number) {
  received = number;
  if (const int tool = running_tool; tool != 0) kill(tool, number);
}

}  // namespace

void defer_interruption() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, pass_on) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void watch_tool(int process) {
  running_tool = process;
  if (received != 0) pass_on(received);
}

void stop_if_interrupted() {
  if (received != 0) throw ToolFailed{128 + received};
}

void deliver_interruption() {
  if (received == 0) return;
  std::signal(received, SIG_DFL);
  std::raise(received);
}

}  // namespace softwarp::compiler
