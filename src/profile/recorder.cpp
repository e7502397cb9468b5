#include "profile/recorder.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "device/context.h"
#include "device/launch/kernel_launch.h"
#include "device/module/module.h"
#include "device/stream/transfer.h"
#include "profile/count/launch_counter.h"
#include "profile/progress.h"
#include "profile/settings.h"
#include "profile/spool_writer.h"
#include "support/environment.h"
#include "support/host/python_stack.h"
#include "support/source_names.h"

namespace softwarp::profile {
namespace {

// Nsight Compute shows no fewer, whatever the cubin says. So few never limit occupancy.
constexpr int kLeastRegisters = 16;
constexpr size_t kLongestName = 40;  // in the line of progress
// In units of work_of(). The first takes about a second to count.
constexpr uint64_t kMostWork = 1 << 25;
constexpr uint64_t kFamiliarWork = 1 << 28;
constexpr uint64_t kMostFamiliarWork = 1 << 22;

// Calls and work nest: a graph's launch holds its nodes, and a kernel its children.
class Starts {
 public:
  void push() { times_[depth_++ % times_.size()] = now_ns(); }
  Event pop(EventKind kind, uint64_t track) {
    const uint64_t start = times_[--depth_ % times_.size()];
    return {.kind = kind, .track = track, .start = start, .duration = now_ns() - start};
  }

 private:
  std::array<uint64_t, 32> times_{};
  size_t depth_ = 0;
};

thread_local Starts starts;
// Of the regions that the library call on this thread has declared while it ran.
thread_local uint64_t late_bytes = 0;
thread_local bool has_work_failed = false;

// Each byte passes once, as with a perfect cache.
uint64_t bytes_moved(const device::Region& region) {
  if (region.role == device::Role::Scratch) return 0;
  const bool is_triangle = region.part != device::Part::All && region.part != device::Part::Some;
  const uint64_t size = region.box.without_repeats().size() / (is_triangle ? 2 : 1);
  return region.role == device::Role::Update ? 2 * size : size;
}

std::string side(uint64_t address) {
  if (!device::memory::is_in_window(address)) return "host";
  if (!device::memory::is_in_host_part(address)) return "device";
  const auto allocation = device::memory::find(address);
  return allocation && allocation->kind == device::MemoryKind::Managed ? "managed" : "host";
}

struct KnownKernel {
  std::weak_ptr<engine::Program> program;
  std::shared_ptr<const Plan> plan;
  std::string name;
  mutable std::atomic<uint64_t> work_in_full = 0;  // of the launches that were not surveyed
};

struct Queueing {
  std::string python_line;
  uint64_t time = 0;
  uint64_t thread = 0;
};

class Recorder final : public device::Observer {
 public:
  explicit Recorder(const char* folder) : folder_(folder), spool_(folder) {}

  void call_began(const device::ApiCall& /*call*/) override { starts.push(); }
  void call_ended(const device::ApiCall& call, int result) override {
    Event event = starts.pop(EventKind::Call, thread_number());
    event.has_failed = result != 0;
    // The compiler's own calls, which register kernels and pass their shapes, say nothing.
    if (call.name != nullptr && call.name[0] != '_') {
      spool_.write(event, call.name);
    } else if (call.name != nullptr && std::string_view(call.name).starts_with("__cudaLaunch")) {
      spool_.write(event, "cudaLaunchKernel");
    }
  }

  void enqueued(device::Position position, const device::Operation& work) override;
  void work_began(device::Position /*position*/, const device::Operation& /*work*/) override {
    starts.push();
  }
  void touched(const device::Operation& /*work*/, const device::Region& region) override {
    late_bytes += bytes_moved(region);
  }
  void failed(const device::Operation& /*work*/, int /*error*/, std::string_view) override {
    has_work_failed = true;
  }
  void work_ended(device::Position position, const device::Operation& work) override;
  std::shared_ptr<engine::Observer> watch(device::Position position,
                                          const device::KernelLaunch& kernel_launch,
                                          const engine::Launch& launch) override;

 private:
  class Watcher;

  std::shared_ptr<const KnownKernel> known(const std::shared_ptr<engine::Program>& program,
                                           const ir::Kernel& kernel);
  std::string describe_queueing(device::Position position, Event& event);
  bool admits(const std::string& symbol);
  SamplingPolicy policy_for(const engine::Program* program);

  std::string folder_;
  Settings settings_ = Settings::from_environment();
  std::once_flag has_named_gpu_;
  SpoolWriter spool_;
  Progress progress_{STDERR_FILENO};
  std::mutex mutex_;
  std::map<const engine::Program*, std::shared_ptr<const KnownKernel>> kernels_;
  std::map<uint64_t, std::map<uint64_t, Queueing>> queued_;  // by stream and sequence
};

class Recorder::Watcher final : public LaunchCounter {
 public:
  Watcher(Recorder& recorder, const Machine& machine, const Shape& shape,
          std::shared_ptr<engine::Program> program, Event event, std::string launched_at)
      : LaunchCounter(machine, shape, recorder.policy_for(program.get())),
        recorder_(recorder),
        program_(std::move(program)),
        event_(event),
        launched_at_(std::move(launched_at)) {}

  void end(const std::optional<engine::Fault>& fault) override {
    if (!kernel_) return;
    LaunchCounter::end(fault);
    if (!was_surveyed()) kernel_->work_in_full += work_of(measurement());
    counting_ended();
    event_.duration = now_ns() - event_.start;
    recorder_.spool_.write(event_, plan().encoded_kernel, measurement(), launched_at_);
  }

 private:
  std::shared_ptr<const Plan> plan_for(const ir::Kernel& kernel) override {
    kernel_ = recorder_.known(program_, kernel);
    progress_ = recorder_.progress_.begin(kernel_->name, measurement().shape.blocks());
    return kernel_->plan;
  }
  void block_began(uint64_t begun) override { recorder_.progress_.update(progress_, begun); }
  void counting_ended() override {
    if (std::exchange(is_counting_, false)) recorder_.progress_.end(progress_);
  }

  Recorder& recorder_;
  std::shared_ptr<engine::Program> program_;
  std::shared_ptr<const KnownKernel> kernel_;
  Event event_;
  std::string launched_at_;
  Progress::Launch progress_;
  bool is_counting_ = true;
};

std::shared_ptr<const KnownKernel> Recorder::known(const std::shared_ptr<engine::Program>& program,
                                                   const ir::Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  const auto found = kernels_.find(program.get());
  if (found != kernels_.end() && !found->second->program.expired()) return found->second;
  std::erase_if(kernels_, [](const auto& entry) { return entry.second->program.expired(); });
  return kernels_[program.get()] = std::shared_ptr<KnownKernel>(
             new KnownKernel{program, std::make_shared<Plan>(make_plan(kernel)),
                             shortened_function(function_name(kernel.name), kLongestName)});
}

void Recorder::enqueued(device::Position position, const device::Operation& work) {
  using enum device::OperationKind;
  std::string line = work.kind == Kernel || work.kind == Graph ? host::python_caller() : "";
  if (line.empty() && !settings_.times_queueing) return;
  const std::scoped_lock lock(mutex_);
  queued_[position.stream][position.sequence] = {std::move(line), now_ns(), thread_number()};
}

// Completes the event, and gives the Python line. The entry stays for the other nodes of a graph.
std::string Recorder::describe_queueing(device::Position position, Event& event) {
  const std::scoped_lock lock(mutex_);
  auto& queued = queued_[position.stream];
  queued.erase(queued.begin(), queued.lower_bound(position.sequence));
  if (!queued.contains(position.sequence)) return "";
  const Queueing& queueing = queued.begin()->second;
  event.queued_for = event.start - std::min(queueing.time, event.start);
  event.queued_by = queueing.thread;
  return queueing.python_line;
}

bool Recorder::admits(const std::string& symbol) {
  const std::scoped_lock lock(mutex_);
  return settings_.filter.admits(symbol);
}

// A kernel that is launched over and over is sampled sooner.
SamplingPolicy Recorder::policy_for(const engine::Program* program) {
  if (settings_.sample == SampleMode::Never) return {};
  if (settings_.sample == SampleMode::Always) return {0, settings_.counts_all};
  const std::scoped_lock lock(mutex_);
  const auto known = kernels_.find(program);
  const bool is_familiar = known != kernels_.end() && !known->second->program.expired() &&
                           known->second->work_in_full > kFamiliarWork;
  return {is_familiar ? kMostFamiliarWork : kMostWork, settings_.counts_all};
}

void Recorder::work_ended(device::Position position, const device::Operation& work) {
  Event event = starts.pop(EventKind::Copy, position.stream);
  event.has_failed = std::exchange(has_work_failed, false);
  if (settings_.times_queueing) describe_queueing(position, event);
  if (const auto* copy = work.as<device::Copy>()) {
    event.bytes = copy->target().size();
    spool_.write(event, "copy " + side(copy->from.address) + " to " + side(copy->to.address));
  } else if (const auto* fill = work.as<device::Fill>()) {
    event.kind = EventKind::Fill;
    event.bytes = fill->target().size();
    spool_.write(event, "fill");
  } else if (work.kind == device::OperationKind::Library) {
    event.kind = EventKind::Library;
    event.operations = static_cast<uint64_t>(work.cost.operations);
    event.unit = work.cost.unit;
    event.bytes = std::exchange(late_bytes, 0);
    for (const device::Region& region : work.regions) event.bytes += bytes_moved(region);
    if (work.cost.bytes != 0) event.bytes = work.cost.bytes;
    spool_.write(event, work.name);
  }
}

std::shared_ptr<engine::Observer> Recorder::watch(device::Position position,
                                                  const device::KernelLaunch& kernel_launch,
                                                  const engine::Launch& launch) {
  device::Kernel& kernel = kernel_launch.function->kernel();
  const device::Device& device = kernel_launch.function->module().context().device();
  // With none named, the process has chosen its own.
  std::call_once(has_named_gpu_, [&] {
    const std::string mark = folder_ + "/" + device.gpu().id + ".gpu";
    if (variable("SOFTWARP_GPU").empty()) close(creat(mark.c_str(), 0600));
  });
  const ir::Kernel& code = engine::kernel_of(*launch.program);
  if (!admits(code.name)) return nullptr;
  const device::RegisterCount registers = kernel.registers();
  Shape shape;
  shape.grid = {launch.grid.x, launch.grid.y, launch.grid.z};
  shape.block = {launch.block.x, launch.block.y, launch.block.z};
  shape.resources = {.threads = static_cast<int>(launch.block.count()),
                     .registers = std::max<int>(registers.count, kLeastRegisters),
                     .static_shared = kernel.info().static_shared_size,
                     .dynamic_shared = launch.dynamic_shared_size,
                     .shared_opt_in = true,
                     .carveout_percent = kernel_launch.function->settings().shared_carveout(),
                     .barriers = static_cast<int>(kernel.info().barriers)};
  shape.registers_estimated = registers.is_estimate;
  shape.has_stack = registers.is_estimate || registers.stack_size != 0 || code.has_dynamic_stack;
  shape.spill_bytes = std::max(registers.stack_size, code.local_size) - code.local_size;
  Event event{.kind = EventKind::Kernel,
              .device = static_cast<uint32_t>(device.ordinal()),
              .track = position.stream,
              .start = now_ns()};
  std::string python_line = describe_queueing(position, event);
  return std::make_shared<Watcher>(*this, Machine(device.gpu()), shape, kernel.info().program,
                                   event, std::move(python_line));
}

}  // namespace

device::Observer* observer_from_environment() {
  const char* folder = std::getenv(kSpoolVariable);
  return folder != nullptr && *folder != '\0' ? new Recorder(folder) : nullptr;
}

}  // namespace softwarp::profile
