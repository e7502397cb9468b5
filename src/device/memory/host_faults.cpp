#include "device/memory/host_faults.h"

#include <fmt/core.h>

#include <atomic>
#include <cerrno>
#include <mutex>

#include "device/base/process.h"
#include "device/memory/memory.h"
#include "support/host/faults.h"
#include "support/host/process/unseen_process.h"
#include "support/host/python_stack.h"
#include "support/message.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/thread.h"

namespace softwarp::device {
namespace {

constinit host::ChainedHandler handler;
uint64_t closed_begin = 0, closed_size = 0;

// " at main.cu:7", " in main" or nothing.
std::string place_of(const host::Stack& stack) {
  std::vector<std::string> command{install_root() + "/libexec/softwarp/softwarp-lines"};
  for (const uintptr_t address : stack)
    if (const auto code = host::locate(address))
      command.insert(command.end(), {code->module, std::to_string(code->address)});
  const std::string place = host::run_unseen(command, {}, "");
  return place.empty() ? "" : " " + printable(place);
}

std::string describe_memory(uint64_t address) {
  const auto allocation = memory::find(address);
  const auto maker = memory::maker_of(address);
  if (!allocation || !maker) return "device memory that is freed, or was never allocated";
  if (maker->call == nullptr || allocation->kind == MemoryKind::Variable) return "device memory";
  return fmt::format("device memory: byte {} of the {}-byte allocation from {}{}",
                     address - allocation->address, allocation->size, maker->call,
                     place_of(maker->stack));
}

void explain(uint64_t address, host::Interrupted thread) {
  // Within a call our locks may be held.
  if (const ApiCall call = current_call(); call.name != nullptr) {
    const host::Stack stack = host::unwind_from(reinterpret_cast<uintptr_t>(call.return_address));
    run_in_thread("softwarp", [&] {
      say(fmt::format("{}{} is given a device pointer where it needs the host's memory.", call.name,
                      place_of(stack)));
    });
    return;
  }
  const bool writes = thread.was_writing();
  if (host_fault_observer != nullptr &&
      host_fault_observer->host_faulted(address, writes, thread.instruction()))
    return;
  const host::Stack stack = host::unwind_interrupted(thread.instruction());
  const std::string script =
      host::is_in_python_interpreter(thread.instruction()) ? "" : host::python_caller();
  // The program may have given its handlers a small stack.
  run_in_thread("softwarp", [&] {
    std::string place = place_of(stack);
    if (!script.empty() && !place.starts_with(" at")) place = " at " + printable(script);
    say(fmt::format(
        "host code{} {} {}. Only kernels can: copy it with cudaMemcpy, or use cudaMallocManaged.{}",
        place, writes ? "writes" : "reads", describe_memory(address),
        place.starts_with(" at") ? "" : " Compile with -g to see the lines."));
  });
}

void on_fault(int signal, siginfo_t* info, void* context) {
  // Other threads that do the same wait, so that they do not end the process in mid-sentence.
  static std::once_flag once;
  const int saved_errno = errno;
  const auto address = reinterpret_cast<uint64_t>(info->si_addr);
  if (info->si_code == SEGV_ACCERR && address - closed_begin < closed_size && !is_forked_child())
    std::call_once(once, explain, address, host::Interrupted(context));
  errno = saved_errno;
  handler.pass_on(signal, info, context);
}

}  // namespace

void explain_host_faults(uint64_t begin, uint64_t size) {
  closed_begin = begin;
  closed_size = size;
  handler.install(SIGSEGV, on_fault);
}

// Without optimisation the caller is a template of the toolkit's. To look past it takes some
// microseconds, which a program that allocates all the time is spared.
Maker Maker::of_current_call() {
  constexpr uint64_t kMostUnwound = 64;
  static std::atomic<uint64_t> count = 0;
  const ApiCall& call = current_call();
  if (call.name == nullptr) return {};
  const auto caller = reinterpret_cast<uintptr_t>(call.return_address);
  return {call.name, ++count <= kMostUnwound ? host::unwind_from(caller) : host::Stack{caller}};
}

}  // namespace softwarp::device
