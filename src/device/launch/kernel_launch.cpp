#include "device/launch/kernel_launch.h"

#include "arch/gpu.h"
#include "device/launch/kernel_services.h"
#include "device/launch/observer.h"
#include "device/memory/memory.h"
#include "device/module/module_context.h"
#include "device/nested/runtime.h"
#include "device/stream/supervisor.h"
#include "engine/observer.h"

namespace softwarp::device {
namespace {

int error_of(engine::FaultKind kind) {
  using enum engine::FaultKind;
  switch (kind) {
    case IllegalAddress:
    case StackOverflow:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case MisalignedAddress:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    case InvalidAddressSpace:
      return CUDA_ERROR_INVALID_ADDRESS_SPACE;
    case IllegalInstruction:
      return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case Assert:
      return CUDA_ERROR_ASSERT;
    case BadCallTarget:
      return CUDA_ERROR_INVALID_PC;
    case TensorMemoryLeak:
      return CUDA_ERROR_TENSOR_MEMORY_LEAK;
    case Deadlock:
    case Timeout:
      return CUDA_ERROR_LAUNCH_TIMEOUT;
    case Unsupported:
      return CUDA_ERROR_NOT_SUPPORTED;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

// Where the blocks of a cooperative launch count their arrivals.
class Workspace {
 public:
  Workspace(const ContextState& context, bool is_needed) {
    constexpr uint64_t kSize = 64;
    if (!is_needed) return;
    address_ = memory::allocate(
        {.size = kSize, .kind = MemoryKind::Internal, .device = context.device().ordinal()});
    memory::clear(address_, kSize);
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    if (address_ != 0) memory::release(address_);
  }

  uint64_t address() const { return address_; }

 private:
  uint64_t address_ = 0;
};

std::atomic<uint64_t> last_grid_id{0};

void run_grid(const KernelLaunch& launch, const Execution& run, engine::Services& services) {
  Kernel& kernel = launch.function->kernel();
  const Module& module = launch.function->module();
  ModuleContext& context = module.context();
  const Device& device = context.device();
  const LaunchShape shape = shape_to_run(kernel.info(), launch.shape);
  const Workspace workspace(context, shape.is_cooperative);

  engine::Launch grid;
  grid.program = kernel.info().program.get();
  grid.grid = shape.grid;
  grid.block = shape.block;
  grid.is_explicit_cluster = shape.cluster.count() != 0;
  if (grid.is_explicit_cluster) grid.cluster = shape.cluster;
  grid.dynamic_shared_size = shape.dynamic_shared_size;
  grid.stack_size = context.stack_size();
  grid.parameters = launch.parameters;
  grid.constants = module.constants();
  grid.variables = module.variable_addresses();
  grid.grid_id = ++last_grid_id;
  grid.grid_workspace = workspace.address();
  grid.sm_count = device.gpu().sms;
  grid.warps_per_sm = device.gpu().architecture->warps_per_sm;
  grid.resident_blocks = resident_blocks(launch);
  grid.tensor_sums = device.gpu().architecture->tensor_sums;
  grid.memory = &memory::view(device.ordinal());
  grid.services = &services;
  grid.cancel = &context.cancelled();

  const auto watcher =
      launch_observer != nullptr ? launch_observer->watch(run.position, launch, grid) : nullptr;
  grid.observer = watcher.get();
  const auto fault = supervisor != nullptr ? supervisor->run(kernel, grid) : engine::run(grid);
  if (!fault || fault->kind == engine::FaultKind::Cancelled) return;
  if (launch_observer != nullptr) launch_observer->faulted(run.position, launch, *fault);
  // A failed assertion has printed its own line.
  const bool is_told = fault->kind == engine::FaultKind::Assert;
  context.set_fault(error_of(fault->kind), is_told ? "" : fault->message);
}

// The launch from the host, or one of its descendants.
void run_member(const KernelLaunch& launch, const Lineage& lineage) {
  DeviceRuntime runtime(launch.function->module(), lineage);
  KernelServices services(launch, runtime, lineage.branches);
  const auto part = [&] { run_grid(launch, lineage.run, services); };
  lineage.run.perform_part(std::ref(part));  // which allocates nothing
  runtime.end();
}

void run_child(const Grid& grid, const Lineage& lineage) { run_member({grid}, lineage); }

}  // namespace

void KernelLaunch::declare(Operation& operation) const {
  operation.context = &function->module().context();
}

void KernelLaunch::operator()(const Execution& run) const {
  Branches branches(run.branches);
  run_member(*this, {run, branches, run_child});
  branches.finish();
}

}  // namespace softwarp::device
