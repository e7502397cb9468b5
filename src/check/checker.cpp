#include "check/checker.h"

#include <cuda.h>
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <set>
#include <utility>

#include "check/families.h"
#include "check/history.h"
#include "check/host/failed_calls.h"
#include "check/host/graph_copies.h"
#include "check/host/launch_ends.h"
#include "check/host/managed_pages.h"
#include "check/host/threads.h"
#include "check/host/watch.h"
#include "check/kernel/launch_checker.h"
#include "check/kernel/screen/turn.h"
#include "check/operands.h"
#include "check/pools/pools.h"
#include "check/settings.h"
#include "check/signals.h"
#include "device/base/device.h"
#include "device/context.h"
#include "device/launch/kernel_launch.h"
#include "device/module/module.h"
#include "support/last_said.h"
#include "support/per_thread.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

using device::MemoryKind;
using device::Position;

// The operation that this thread is performing. A graph's conditional node performs others.
struct Performing {
  OperationRef operation;
  Performing* outer = nullptr;
};
thread_local constinit Performing* performing = nullptr;

thread_local constinit bool is_launch_watched = false;  // the last one that this thread ran

// The call that this thread is in has queued work here, which should get a head start.
thread_local constinit Position just_launched;

// The call that this thread is in has queued a copy here, which it does not wait for on a GPU.
thread_local constinit Position just_staged;

// An H100 has landed smaller ones before any launch could start.
bool may_outlast_its_call(const device::Operation& work) {
  constexpr uint64_t kLargestPrompt = 64 << 10;
  const auto* copy = work.as<device::Copy>();
  if (copy == nullptr || copy->staged || copy->source().size() <= kLargestPrompt) return false;
  const auto target = device::memory::find(copy->to.address);
  return target && !target->host_may_touch() && !target->is_synchronous &&
         !device::memory::find(copy->from.address);
}

// A copy or fill of one word is how a stream sets or reads a flag.
const device::Box* word_of(const device::Operation& work, bool is_written) {
  if (work.kind != device::OperationKind::Copy && work.kind != device::OperationKind::Fill)
    return nullptr;
  for (const device::Region& operand : work.regions) {
    if (operand.writes() == is_written && !operand.box.is_empty() &&
        operand.box.size() <= sizeof(uint64_t)) {
      return &operand.box;
    }
  }
  return nullptr;
}

bool is_program_allocation(MemoryKind kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::Pinned || kind == MemoryKind::Managed ||
         kind == MemoryKind::Pool || kind == MemoryKind::Heap;
}

// These hold regions, and are none themselves.
bool is_container(MemoryKind kind) {
  return kind == MemoryKind::Variable || kind == MemoryKind::Heap;
}

bool calls_program(const device::Operation& work) {
  return work.kind == device::OperationKind::HostCall ||
         work.kind == device::OperationKind::Callback;
}

// The streams in which the graph launch that this thread is in has queued a kernel.
struct GraphLanes {
  std::set<uint64_t> streams;
};

bool asks_to_start_early(const device::KernelLaunch& launch) {
  const auto hint = launch.hints.find(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  return hint != launch.hints.end() && hint->second.programmaticStreamSerializationAllowed != 0;
}

// Of a kernel, or of a library's function that stands in for kernels.
std::optional<std::string_view> code_name(const device::Operation& work) {
  if (const auto* launch = work.as<device::KernelLaunch>())
    return launch->function->kernel().name();
  if (work.kind == device::OperationKind::Library) return work.name;
  return std::nullopt;
}

// As sequence numbers.
struct StreamProgress {
  uint64_t done = 0;
  uint64_t late = 0;
};

class Checker final : public device::Observer {
 public:
  explicit Checker(std::string folder) : journal_(std::move(folder)) {}

  Pools& pools() { return pools_; }

  uint64_t red_zone_size() const override { return 512; }
  uint64_t quarantine_size() const override { return uint64_t{64} << 30; }
  bool protects_host_memory() const override { return true; }

  void call_began(const device::ApiCall& /*call*/) override {
    last_said().clear();
    per_thread<GraphLanes>().streams.clear();
  }
  void call_ended(const device::ApiCall& call, int result) override {
    if (result != 0) {
      failed_calls_.failed(call, result);
      launch_ends_.call_failed(call, result);
    }
    just_staged = {};
    if (just_launched.sequence != 0) give_head_start(std::exchange(just_launched, {}));
  }
  void last_error_read(int error, bool /*cleared*/) override {
    if (error != 0) failed_calls_.last_error_read();
  }

  void allocated(const device::Allocation& allocation) override;
  void freed(const device::Allocation& allocation, bool by_program) override;
  void exported(const device::Allocation& allocation) override {
    if (const RegionRef region = regions_.find(allocation.address)) {
      region->written.mark(region->begin, region->size);
    }
  }
  void refused_to_free(uint64_t address) override {
    if (const RegionRef region = regions_.find(address); region && region->is_freed) {
      operands_.report_freed(*region, fmt::format("{} is given", device::current_call().name),
                             capture_call_stack());
    }
  }
  void variable_loaded(std::string_view name, uint64_t address, uint64_t size) override {
    if (size == 0) return;
    const auto allocation = device::memory::find(address);
    const bool is_managed = allocation && allocation->kind == MemoryKind::Managed;
    regions_.add({address, size, is_managed ? MemoryKind::Managed : MemoryKind::Variable,
                  variable_name(std::string(name))},
                 true);
  }
  void heap_allocated(uint64_t address, uint64_t size) override {
    regions_.add({address, size, MemoryKind::Heap}, has_skipped_);
  }
  void heap_freed(uint64_t address) override {
    if (const RegionRef region = regions_.mark_freed(address, nullptr)) history_.forget(*region);
  }
  void refused(const device::Operation& work) override { operands_.explain_refusal(work); }

  void enqueued(Position position, const device::Operation& work) override;
  void ordered(Position earlier, uint64_t stream, device::Ordering /*reason*/) override {
    order_.order(earlier, stream);
  }
  void host_saw(Position position) override {
    if (position.stream == just_staged.stream && position.sequence == just_staged.sequence)
      --position.sequence;
    if (performing == nullptr && order_.is_news(position)) let_other_threads_overtake();
    order_.host_saw(position);
    host_watch_.release(order_.host_clock());
  }
  void stream_forgotten(Position position) override { order_.all_threads_saw(position); }
  void copy_kept(const device::Copy& copy) override { graph_copies_.kept(copy); }

  void pieces_ordered(Position position, const Piece& earlier, const Piece& later) override {
    families_.order(position, earlier, later);
  }
  uint64_t child_queued(Position position, const Piece& parent, const Piece& after,
                        const Piece& completion) override {
    return families_.queue(position, parent, after, completion);
  }
  void child_began(Position position, uint64_t number) override {
    performing = new Performing{families_.begin(position, number), performing};
  }
  void child_ended(Position position, uint64_t number) override {
    delete std::exchange(performing, performing->outer);
    families_.end(position, number);
  }

  void work_began(Position position, const device::Operation& work) override;
  void work_ended(Position position, const device::Operation& work) override;
  std::shared_ptr<engine::Observer> watch(Position position, const device::KernelLaunch& launch,
                                          const engine::Launch& grid) override;
  void touched(const device::Operation& work, const device::Region& operand) override {
    if (performing == nullptr) return;
    host_watch_.guard(performing->operation, operands_.host_ranges({&operand, 1}));
    operands_.touch(work, operand, performing->operation);
  }
  void failed(const device::Operation&, int /*error*/, std::string_view message) override {
    has_faulted_ = true;
    launch_ends_.failed(message, performing ? performing->operation->stack : nullptr);
  }
  void signalled(uint64_t address, uint32_t size, bool writes) override;
  void faulted(Position, const device::KernelLaunch& launch, const engine::Fault& fault) override;
  bool host_faulted(uint64_t address, bool writes, uintptr_t instruction) override;
  void started_afresh() override {
    journal_.start_new_file();
    const std::scoped_lock lock(mutex_);
    noted_kernels_.clear();
  }
  void work_dropped() override { launch_ends_.keep_queued(); }
  void process_exiting() override;

 private:
  bool host_touched(uint64_t address, uint64_t size, bool writes, const Stack* stack);
  std::vector<HostWatch::Range> host_memory_named_by(const device::KernelLaunch& launch) const;
  void give_head_start(Position position);
  void post_word(uint64_t address, uint64_t size);
  void hear_hosts_polls();
  void report_leak(const Region& region);

  const Settings settings_ = Settings::from_environment();
  Journal journal_;
  Regions regions_;
  Pools pools_{regions_};
  StreamOrder order_;
  Signals signals_;
  Families families_{order_};
  History history_{journal_};
  ManagedTails managed_tails_;
  GraphCopies graph_copies_{journal_};
  Operands operands_{journal_, regions_, history_};
  FailedCalls failed_calls_{journal_};
  LaunchEnds launch_ends_{journal_};
  HostWatch host_watch_{[this](uint64_t address, uint64_t size, bool writes, const Stack* stack) {
    return host_touched(address, size, writes, stack);
  }};
  const pid_t process_ = getpid();
  std::atomic<bool> has_faulted_{false};
  std::atomic<bool> has_skipped_{false};
  std::atomic<bool> has_host_memory_{false};
  std::atomic<bool> has_registered_memory_{false};

  std::mutex mutex_;
  std::condition_variable work_done_;
  uint64_t watched_launches_ = 0;
  std::set<std::pair<uint64_t, uint64_t>> early_starters_;  // their positions
  std::unordered_map<uint64_t, StreamProgress> progress_;
  std::unordered_map<const engine::Program*,
                     std::pair<std::weak_ptr<device::Function>, std::shared_ptr<KernelStudy>>>
      studies_;
  std::set<std::string> noted_kernels_;  // in this journal
  std::map<std::pair<const Stack*, bool>, UseRef> host_uses_;
  std::map<const Stack*, uint64_t> host_reads_;  // the last address, which may be a flag's
};

void Checker::allocated(const device::Allocation& allocation) {
  if (allocation.host_may_touch()) has_host_memory_ = true;
  if (device::memory::is_in_host_part(allocation.address)) {
    host_watch_.add_allocated(allocation.address, allocation.address + allocation.size);
  }
  constexpr unsigned kNotPlainMemory = CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
  if (allocation.kind == MemoryKind::Registered && (allocation.flags & kNotPlainMemory) == 0) {
    host_watch_.add_registered(allocation.address, allocation.address + allocation.size);
    has_registered_memory_ = true;
  }
  if (is_container(allocation.kind)) return;
  const bool starts_unwritten = allocation.kind == MemoryKind::Device ||
                                allocation.kind == MemoryKind::Pool ||
                                allocation.kind == MemoryKind::Managed;
  // A module's managed variables have values, and a pool's memory may have had other uses.
  const char* call = device::current_call().name;
  const bool is_from_program =
      performing == nullptr && call != nullptr && contains(call, "Managed");
  RegionFacts facts{allocation.address, allocation.size, allocation.kind};
  facts.made_by = performing ? performing->operation->call : call;
  facts.made_at = performing ? performing->operation->stack : capture_call_stack();
  regions_.add(std::move(facts), !starts_unwritten);
  if (allocation.kind == MemoryKind::Managed && is_from_program)
    managed_tails_.prepare(regions_.find(allocation.address));
}

void Checker::freed(const device::Allocation& allocation, bool by_program) {
  host_watch_.forget(allocation.address, allocation.address + allocation.size);
  pools_.forget(allocation.address, allocation.address + allocation.size);
  const RegionRef first = regions_.find(allocation.address);
  const bool stays_usable =
      allocation.kind == MemoryKind::Registered || allocation.kind == MemoryKind::Internal;
  if (is_container(allocation.kind) || stays_usable || (first && !first->name.empty())) {
    for (const RegionRef& region : regions_.forget(allocation.address, allocation.size)) {
      if (!region->is_freed) report_leak(*region);
      history_.forget(*region);
    }
    return;
  }
  if (!first) return;
  if (performing != nullptr) history_.check_free(*first, {performing->operation, Use::Kind::Free});
  if (!by_program) report_leak(*first);
  regions_.mark_freed(allocation.address,
                      performing ? performing->operation->stack : capture_call_stack());
  history_.forget(*first);
  if (HostWatch::can_always_watch(*first)) host_watch_.close(first->begin, first->end());
}

std::vector<HostWatch::Range> Checker::host_memory_named_by(
    const device::KernelLaunch& launch) const {
  std::vector<HostWatch::Range> ranges;
  for (size_t at = 0; at + sizeof(uint64_t) <= launch.parameters.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &launch.parameters[at], sizeof word);
    const RegionRef region = regions_.find(word);
    if (region && HostWatch::can_always_watch(*region) && !region->is_freed) {
      ranges.push_back({region->begin, region->end(), true});
    }
  }
  return ranges;
}

void Checker::enqueued(Position position, const device::Operation& work) {
  if (has_host_memory_) hear_hosts_polls();
  if (has_host_memory_ && work.kind != device::OperationKind::Internal) managed_tails_.settle();
  const bool is_staged = may_outlast_its_call(work);
  const OperationRef operation = order_.enqueue(
      position, work.kind == device::OperationKind::Internal, pools_.layout(), is_staged);
  if (is_staged) just_staged = position;
  if (const auto* copy = work.as<device::Copy>(); copy != nullptr && operation->is_in_graph())
    graph_copies_.launched(*copy, operation->stack);
  if (const auto name = code_name(work)) launch_ends_.queued(position, *name, *operation);
  if (const auto* launch = work.as<device::KernelLaunch>()) {
    // A graph's node can overlap only another of the same launch.
    const bool has_predecessor = !operation->is_in_graph() ||
                                 !per_thread<GraphLanes>().streams.insert(position.stream).second;
    if (has_predecessor && asks_to_start_early(*launch)) {
      const std::scoped_lock lock(mutex_);
      early_starters_.emplace(position.stream, position.sequence);
    }
  }
  if (!has_host_memory_) return;
  host_watch_.guard(operation, operands_.host_ranges(work.regions));
  const auto* launch = work.as<device::KernelLaunch>();
  if (launch != nullptr) host_watch_.guard(operation, host_memory_named_by(*launch), true);
  const bool is_opaque = launch != nullptr || work.kind == device::OperationKind::Library;
  if (is_opaque || operation->is_in_graph() || has_registered_memory_) just_launched = position;
}

// What a finished kernel touched is known exactly, also through pointers that it found in memory,
// and registered pages can be closed only when no work runs.
void Checker::give_head_start(Position position) {
  constexpr std::chrono::milliseconds kHeadStart(50);
  std::unique_lock lock(mutex_);
  StreamProgress& stream = progress_[position.stream];
  // It is still at something that outlasted its head start, and may be waiting for the host.
  if (stream.done < stream.late) return;
  // A screened launch waits for nobody, so its time, and its compiler's, does not count.
  for (bool was_screening = true, is_screening = false; was_screening || is_screening;) {
    if (work_done_.wait_for(lock, kHeadStart, [&] { return stream.done >= position.sequence; }))
      return;
    was_screening = std::exchange(is_screening, Turn::is_any_alone());
  }
  stream.late = position.sequence;
}

void Checker::work_began(Position position, const device::Operation& work) {
  host_watch_.work_began();
  const bool is_nested = performing != nullptr;
  performing =
      new Performing{is_nested ? performing->operation : order_.take(position), performing};
  if (work.kind == device::OperationKind::Library) {
    const bool is_operator = contains(work.name, "::");
    journal_.note_kernel(std::string(is_operator ? kOperatorMark : "") + work.name);
  }
  if (work.kind == device::OperationKind::Copy && performing->operation->is_in_graph())
    journal_.note_kernel(std::string(kGraphCopyMark));
  if (calls_program(work)) {
    HostWatch::admit_signals();
    // It may tell the host's other threads, in ways that we cannot see.
    order_.all_threads_saw(position);
    host_watch_.release(order_.host_clock());
  }
  if (const device::Box* word = word_of(work, true)) post_word(word->rows.address, word->size());
  if (is_nested) host_watch_.guard(performing->operation, operands_.host_ranges(work.regions));
  operands_.perform(work, performing->operation);
}

void Checker::work_ended(Position position, const device::Operation& work) {
  const std::unique_ptr<Performing> ended(std::exchange(performing, performing->outer));
  if (const device::Box* word = word_of(work, false)) {
    order_.learn(*ended->operation,
                 signals_.read(*ended->operation, word->rows.address, word->size()).knowledge);
  }
  host_watch_.work_ended();
  journal_.write_counts();
  if (performing != nullptr) return;
  launch_ends_.ended(position);
  ended->operation->pools = {};
  families_.forget(position);
  if (!has_host_memory_) return;
  host_watch_.drop_guesses(*ended->operation);
  const std::scoped_lock lock(mutex_);
  progress_[position.stream].done = position.sequence;
  work_done_.notify_all();
}

std::shared_ptr<engine::Observer> Checker::watch(Position position,
                                                 const device::KernelLaunch& launch,
                                                 const engine::Launch& grid) {
  OperationRef operation = performing ? performing->operation : order_.take(position);
  // The kernels in a conditional node share its operation, and each has its own signals.
  if (performing != nullptr && performing->outer != nullptr && !operation->is_child)
    operation = order_.make_part(*operation, {}, false);
  const std::scoped_lock lock(mutex_);
  const bool may_start_early = early_starters_.erase({position.stream, position.sequence}) != 0;
  const std::string& symbol = launch.function->kernel().name();
  auto& [function, study] = studies_[grid.program];
  if (function.expired()) {
    function = launch.function;
    study = std::make_shared<KernelStudy>();
    study->is_watched = settings_.watches(function_name(symbol), symbol);
  }
  if (noted_kernels_.insert(symbol).second)
    journal_.note_kernel(function_name(symbol), study->is_watched);
  is_launch_watched = study->is_watched && settings_.watches_launch(watched_launches_++);
  if (!is_launch_watched) {
    // It may write anything, also through pointers that it finds in memory.
    has_skipped_ = true;
    RegionView(regions_, operation->pools).mark_all_written();
    return nullptr;
  }
  return std::make_shared<LaunchChecker>(
      ProcessState{journal_, regions_, history_, host_watch_, order_, signals_}, study,
      std::move(operation),
      LaunchSettings{launch.function->module().context().device().ordinal(), may_start_early,
                     settings_.finds_nans, settings_.watches_all()});
}

void Checker::faulted(Position, const device::KernelLaunch& launch, const engine::Fault& fault) {
  has_faulted_ = true;
  launch_ends_.forget_queued();
  // A launch that is watched has reported its own end.
  if (is_launch_watched || performing == nullptr) return;
  const std::string name = function_name(launch.function->kernel().name());
  Finding finding = describe_fault(fault);
  finding.is_explained = false;
  const Stack* stack = performing->operation->stack;
  finding.places = {Place{"stopped", name}, host_place("launched", stack, true)};
  journal_.note({finding.kind, reinterpret_cast<uintptr_t>(stack)}, [&] { return finding; });
}

void Checker::post_word(uint64_t address, uint64_t size) {
  if (!regions_.find(address)) return;
  const OutboxRef outbox = signals_.open(performing->operation);
  outbox->post(address, size, 1);
  outbox->has_ended = true;
}

// The host may have waited for a kernel's flag, and what it queues now follows that.
void Checker::hear_hosts_polls() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(host_reads_, [&](const auto& read) {
    const VectorClock knowledge = signals_.read(*order_.host_now(), read.second, 1).knowledge;
    if (!knowledge.is_empty()) order_.host_learnt(knowledge);
    return knowledge.is_empty();
  });
}

void Checker::signalled(uint64_t address, uint32_t size, bool writes) {
  const RegionRef region = regions_.find(address);
  if (!region || performing == nullptr) return;
  const Operation& operation = *performing->operation;
  if (!writes) {
    // A plain store is in no outbox, and in the history only once its kernel has ended.
    auto [knowledge, has_release] = signals_.read(operation, address, size);
    if (!has_release) {
      const auto writers = history_.wait_for_word(*region, address, operation);
      knowledge.join(writers ? *writers : order_.begun());
    }
    return order_.learn(operation, knowledge);
  }
  post_word(address, size);
  region->written.mark(address, size);
  history_.add_range(
      *region, address, size,
      std::make_shared<Use>(Use{performing->operation, Use::Kind::Write, Atomicity::System}));
}

bool Checker::host_touched(uint64_t address, uint64_t size, bool writes, const Stack* stack) {
  const RegionRef region = regions_.find(address);
  if (!region || address == region->end()) return true;
  if (region->is_freed) {
    operands_.report_freed(*region, writes ? "the host writes" : "the host reads", stack);
    return false;
  }
  Use wanted{performing ? performing->operation : order_.host_now(),
             writes ? Use::Kind::Write : Use::Kind::Read, Atomicity::System};
  wanted.host_stack = stack;
  std::unique_lock lock(mutex_);
  constexpr size_t kMostPolls = 16;
  if (writes) signals_.has_host_written = true;
  if (!writes && (host_reads_.size() < kMostPolls || host_reads_.contains(stack)))
    host_reads_[stack] = address;
  UseRef& use = host_uses_[{stack, writes}];
  if (!use || use->operation != wanted.operation) use = std::make_shared<Use>(std::move(wanted));
  const UseRef kept = use;
  lock.unlock();
  return history_.add_range(*region, address, std::min(size, region->end() - address), kept);
}

// The process is about to die, and what it has queued is not the matter.
bool Checker::host_faulted(uint64_t address, bool writes, uintptr_t instruction) {
  const Stack* stack = capture_interrupted_stack(instruction);
  const RegionRef region = regions_.find(address);
  launch_ends_.forget_queued();
  journal_.note({Kind::HostAccess, reinterpret_cast<uintptr_t>(stack)}, [&] {
    Finding finding{
        .message = fmt::format("the host {} device memory", writes ? "writes" : "reads"),
        .fix = "Only kernels can use it. Copy it with cudaMemcpy, or use cudaMallocManaged.",
        .places = {host_place(writes ? "write" : "read", stack)}};
    if (!region) return finding;
    finding.message += fmt::format(": byte {} of {}", address - region->begin, region->describe());
    region->add_context(finding);
    return finding;
  });
  return true;
}

// After a fault cudaFree fails too, so what is left says nothing.
void Checker::report_leak(const Region& region) {
  if (has_faulted_ || !is_program_allocation(region.kind) || !region.name.empty()) return;
  const uint64_t maker = region.kernel ? region.kernel->identity_of(region.kernel_origin)
                                       : reinterpret_cast<uintptr_t>(region.made_at);
  journal_.note({Kind::Leak, maker, region.size}, [&] {
    const char* call = region.kind == MemoryKind::Pinned ? "cudaFreeHost" : "cudaFree";
    Finding finding;
    finding.bytes = region.size;
    finding.message = fmt::format("{} is never freed", region.describe());
    finding.fix = fmt::format("Free it with {} when its last use is over.",
                              region.kernel ? "free or delete" : call);
    region.add_context(finding);
    for (Place& place : finding.places) place.is_context = false;
    return finding;
  });
}

void Checker::process_exiting() {
  // The child of a fork owns none of the memory.
  if (getpid() != process_) return;
  for (const RegionRef& region : regions_.living()) report_leak(*region);
  journal_.write_counts();
}

std::atomic<Pools*> pools_of_process{nullptr};

}  // namespace

device::Observer* make_checker(std::string folder) {
  auto* checker = new Checker(std::move(folder));
  pools_of_process = &checker->pools();
  return checker;
}

Pools* checked_pools() { return device::is_forked_child() ? nullptr : pools_of_process.load(); }

}  // namespace softwarp::check
