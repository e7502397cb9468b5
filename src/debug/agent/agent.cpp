#include "debug/agent/agent.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "debug/agent/controller.h"
#include "debug/agent/trial.h"
#include "device/module/code.h"
#include "device/module/module.h"
#include "engine/schedule/alarm.h"
#include "engine/settings.h"
#include "ir/intrinsic.h"
#include "ptx/link/grid_sync.h"
#include "ptx/link/linked.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::debug {
namespace {

using engine::FaultKind;

// A compiled launch that is interrupted starts again in the interpreter. After so many instructions
// it is most likely in the loop that the user is wondering about.
constexpr uint64_t kPatience = 3'000'000;

// Work that touches the device's memory takes turns, so that all stands still at a stop and a
// launch can be repeated. One that waits for other work gives its turn up.
class Turn {
 public:
  static void begin() {
    if (depth_++ != 0) return;
    mutex_.lock();
    is_held_ = true;
  }
  static void end() {
    if (--depth_ == 0) give_up();
  }
  static void give_up() {
    if (std::exchange(is_held_, false)) mutex_.unlock();
  }

 private:
  static inline std::mutex mutex_;
  static inline thread_local constinit int depth_ = 0;
  static inline thread_local constinit bool is_held_ = false;
};

thread_local constinit Controller* running = nullptr;

bool takes_turn(const device::Operation& work) {
  using enum device::OperationKind;
  return !work.may_wait && (work.kind == Copy || work.kind == Fill || work.kind == Library);
}

Sources sources_of(device::Kernel& kernel) {
  const ptx::Linked& linked = kernel.library().code().program().linked();
  Sources sources{.is_whole_program = linked.is_whole_program};
  for (const auto& module : linked.modules) {
    std::string text = ptx::TextReader().read(module->text, 0, module->text.size);
    if (text != ptx::kGridSyncPtx)
      sources.modules.push_back(
          {module->name, module->options, std::move(text), module->is_assembled});
  }
  for (const ptx::Variable& variable : linked.variables)
    if (variable.is_provided) sources.provided.push_back(variable.name);
  return sources;
}

class Agent final : public device::Supervisor {
 public:
  explicit Agent(std::string folder);

  void work_began(const device::Operation& work) override {
    if (takes_turn(work)) Turn::begin();
  }
  void work_ended(const device::Operation& work) override {
    if (takes_turn(work)) Turn::end();
  }
  std::optional<engine::Fault> run(device::Kernel& kernel, const engine::Launch& launch) override;

 private:
  struct Known {
    std::weak_ptr<engine::Program> program;
    uint32_t library = 0, index = 0;
    bool can_be_undone = false;  // when it has run compiled
    std::shared_ptr<const AgentCode> code;
  };

  Channel connect(bool takes_interrupts) const;
  Channel idle_channel();
  void take_interrupts(const Channel& channel);
  Known known(device::Kernel& kernel, bool needs_code);
  std::optional<engine::Fault> supervise(device::Kernel& kernel, const engine::Launch& launch,
                                         const Channel& channel);

  const std::string folder_;
  const uint64_t process_ = uint64_t{std::random_device()()} << 32 | getpid();
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<int> trials_ = 0;  // under way
  std::mutex mutex_;
  std::vector<Channel> idle_;
  std::map<const engine::Program*, Known> kernels_;
  std::map<std::weak_ptr<device::Library>, uint32_t, std::owner_less<>> libraries_;
};

Agent::Agent(std::string folder) : folder_(std::move(folder)) {
  // No launch times out at a breakpoint, but compiled loops heed an alarm.
  engine::settings().timeout_seconds = std::numeric_limits<double>::max();
  start_thread("softwarp-debug",
               [this, line = std::make_shared<Channel>(connect(true))] { take_interrupts(*line); });
}

Channel Agent::connect(bool takes_interrupts) const {
  Channel channel = Channel::connect_to(folder_);
  channel.send(Hello{process_, takes_interrupts});
  return channel;
}

Channel Agent::idle_channel() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return connect(false);
  Channel channel = std::move(idle_.back());
  idle_.pop_back();
  return channel;
}

void Agent::take_interrupts(const Channel& channel) {
  while (channel.receive()) {
    is_interrupted_ = true;
    // A launch may not have set its alarm yet.
    for (; is_interrupted_ && trials_ > 0;
         std::this_thread::sleep_for(std::chrono::milliseconds(5)))
      engine::Alarm::ring_all();
  }
}

Agent::Known Agent::known(device::Kernel& kernel, bool needs_code) {
  const std::shared_ptr<engine::Program>& program = kernel.info().program;
  const device::Code& code = kernel.library().code();
  const std::lock_guard lock(mutex_);
  Known& entry = kernels_[program.get()];
  if (entry.program.expired()) {
    using enum ir::Intrinsic;
    const auto is_called = [&](ir::Intrinsic one) { return calls(program->kernel(), one); };
    const auto library =
        libraries_.try_emplace(kernel.library().weak_from_this(), libraries_.size());
    entry = {program, library.first->second,
             static_cast<uint32_t>(code.kernel_index(kernel.name()).value()),
             std::ranges::none_of(std::array{heap_allocate, heap_release, call_device_runtime},
                                  is_called)};
  }
  if (needs_code && !entry.code)
    entry.code = std::make_shared<AgentCode>(code.program(), entry.index);
  return entry;
}

std::optional<engine::Fault> Agent::supervise(device::Kernel& kernel, const engine::Launch& launch,
                                              const Channel& channel) {
  const auto answer = [&](const Question& question) -> Message {
    if (question.topic == Question::OfSources) return sources_of(kernel);
    return Addresses{{launch.variables.begin(), launch.variables.end()}};
  };
  const Known entry = known(kernel, false);
  channel.send(Launching{entry.library, entry.index, kernel.name(), launch.grid_id,
                         triple(launch.grid), triple(launch.block), triple(launch.cluster),
                         launch.dynamic_shared_size});
  std::optional<Message> order;
  while ((order = channel.receive()) && std::holds_alternative<Question>(*order))
    channel.send(answer(std::get<Question>(*order)));
  if (!order) return engine::run(launch);
  const auto& plan = std::get<Resume>(*order);

  std::optional<engine::Fault> first_fault;
  uint64_t patience = 0;
  if (plan.sites.empty() && plan.watches.empty() && !plan.stops_at_end &&
      launch.observer == nullptr && entry.can_be_undone) {
    Trial trial(launch, Turn::give_up);
    ++trials_;
    first_fault = is_interrupted_ ? engine::Fault{FaultKind::Cancelled} : trial.run();
    --trials_;
    if (!first_fault || *launch.cancel || first_fault->kind == FaultKind::OutOfHostMemory ||
        first_fault->kind == FaultKind::Unsupported) {
      trial.commit();
      return first_fault;
    }
    trial.undo();
    if (first_fault->kind == FaultKind::Cancelled) {
      first_fault.reset();
      is_interrupted_ = false;
      patience = kPatience;
    }
  }

  const std::shared_ptr<const AgentCode> code = known(kernel, true).code;
  Controller controller(*code, launch, {channel, is_interrupted_, Turn::give_up, answer});
  running = &controller;
  std::optional<engine::Fault> fault = controller.run(plan, patience);
  if (fault || !first_fault) return fault;
  say("the launch did not fault again when it was repeated for the debugger; `--check` finds "
      "races");
  return first_fault;
}

std::optional<engine::Fault> Agent::run(device::Kernel& kernel, const engine::Launch& launch) {
  if (!engine::kernel_of(*launch.program).unsupported.empty()) return engine::run(launch);
  Channel channel = idle_channel();
  Turn::begin();
  std::optional<engine::Fault> fault;
  try {
    fault = supervise(kernel, launch, channel);
  } catch (const std::exception& error) {
    fault = {FaultKind::Unsupported, std::string("the debugger failed: ") + error.what()};
  }
  running = nullptr;
  channel.send(Finished());
  Turn::end();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(channel));
  return fault;
}

}  // namespace

device::Supervisor* agent_from_environment() {
  const char* folder = std::getenv(kFolderVariable);
  return folder != nullptr ? new Agent(folder) : nullptr;
}

void note_finding(const std::string& entry) {
  if (running != nullptr) running->note_finding(entry);
}

}  // namespace softwarp::debug
