#include "device/graph/memory.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "device/base/process.h"
#include "device/graph/graph.h"
#include "device/memory/location.h"
#include "device/stream/stream.h"

namespace softwarp::device::graph {
namespace {

constexpr uint64_t kChunkSize = uint64_t{32} << 20;

// As on the GPU, what graphs have used stays set aside until it is trimmed.
struct Account {
  uint64_t live = 0;
  uint64_t reserved = 0;
  uint64_t most_reserved = 0;
  uint64_t most_used = 0;
};

struct State {
  std::mutex mutex;
  std::unordered_map<uint64_t, std::weak_ptr<GraphAllocation>> by_address;
  Account accounts[kMaxDevices];
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// Looks among the nearest ancestors only, so that building a long graph stays linear.
std::shared_ptr<GraphAllocation> freed_before(const Graph& graph,
                                              std::span<const Edge> predecessors, int device,
                                              uint64_t size) {
  constexpr size_t kMostVisits = 64;
  std::vector<const Node*> ancestors;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (seen.size() < kMostVisits && seen.insert(edge.node).second)
        ancestors.push_back(edge.node);
    }
  };
  visit(predecessors);
  // NOLINTNEXTLINE(modernize-loop-convert): the loop appends
  for (size_t i = 0; i < ancestors.size(); ++i) {
    const Node& node = *ancestors[i];
    visit(node.predecessors);
    const auto* free = node.operation.as<Free>();
    if (free == nullptr) continue;
    const GraphAllocation& old = *free->allocation;
    if (old.owner == graph.id && old.freeing_node == node.id && old.device() == device &&
        old.size() == size) {
      return free->allocation;
    }
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<GraphAllocation> GraphAllocation::find(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().by_address.find(address);
  return found != state().by_address.end() ? found->second.lock() : nullptr;
}

GraphAllocation::GraphAllocation(int device, uint64_t size)
    : device_(device), size_(size), address_(memory::reserve(size)) {
  memory::set_access(address_, size_, device_, Access::ReadWrite);
  memory::adopt({address_, size_, MemoryKind::Pool, device_});
  // Copies may name it from now on, but to an observer it exists only from its first launch.
  is_reported_freed_ = stream_observer != nullptr;
  if (stream_observer != nullptr) stream_observer->freed(*memory::find(address_), true);
}

GraphAllocation::~GraphAllocation() {
  {
    const std::lock_guard lock(state().mutex);
    state().by_address.erase(address_);
  }
  if (is_reported_freed_) stream_observer->allocated(*memory::find(address_));
  memory::release(address_);
  memory::unreserve(address_, size_);
}

bool GraphAllocation::is_live() const {
  const std::lock_guard lock(state().mutex);
  return while_live_ != nullptr;
}

void GraphAllocation::begin(Stream& stream) {
  {
    const std::lock_guard lock(state().mutex);
    require(while_live_ == nullptr);
    Account& account = state().accounts[device_];
    const uint64_t needed = round_up(account.live + size_, kChunkSize);
    if (needed > account.reserved) memory::charge(device_, needed - account.reserved);
    account.live += size_;
    account.reserved = std::max(account.reserved, needed);
    account.most_reserved = std::max(account.most_reserved, account.reserved);
    account.most_used = std::max(account.most_used, account.reserved);
    while_live_ = shared_from_this();
  }
  report(true, &stream);
}

void GraphAllocation::end(Stream* stream) {
  std::unique_lock lock(state().mutex);
  const std::shared_ptr<GraphAllocation> self = std::move(while_live_);
  require(self != nullptr);
  state().accounts[device_].live -= size_;
  lock.unlock();
  report(false, stream);
}

// The operation also keeps the memory until the work before it is done.
void GraphAllocation::report(bool is_allocated, Stream* stream) {
  const auto tell = [self = shared_from_this(), is_allocated, call = current_call()] {
    if (stream_observer == nullptr ||
        self->is_reported_freed_.exchange(!is_allocated) != is_allocated) {
      return;
    }
    const ApiCall outer = std::exchange(current_call(), call);
    const Allocation allocation = *memory::find(self->address_);
    is_allocated ? stream_observer->allocated(allocation)
                 : stream_observer->freed(allocation, true);
    current_call() = outer;
  };
  if (stream == nullptr) return tell();
  stream->submit(internal_operation([tell](const Execution&) { tell(); }));
}

void Allocate::submit_to(Stream& stream) const { allocation->begin(stream); }

void Free::submit_to(Stream& stream) const { allocation->end(&stream); }

Allocate make_allocate(const Graph& graph, std::span<const Edge> predecessors,
                       const CUmemPoolProps& properties, std::span<const CUmemAccessDesc> accesses,
                       uint64_t size) {
  require(properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED && size > 0 &&
          properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  require(properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
  const int device = device_at(properties.location.id).ordinal();
  std::shared_ptr<GraphAllocation> allocation = freed_before(graph, predecessors, device, size);
  if (allocation == nullptr) allocation = std::make_shared<GraphAllocation>(device, size);
  for (const CUmemAccessDesc& access : accesses) {
    memory::set_access(allocation->address(), size, accessor_of(access.location, device),
                       to_access(access.flags));
  }
  allocation->owner = graph.id;
  allocation->freeing_graph = allocation->freeing_node = 0;
  const std::lock_guard lock(state().mutex);
  state().by_address[allocation->address()] = allocation;
  return {allocation, properties, {accesses.begin(), accesses.end()}, size};
}

Node& add_free(Graph& graph, std::span<const Edge> predecessors, uint64_t address) {
  const auto allocation = GraphAllocation::find(address);
  require(allocation != nullptr && allocation->freeing_graph != allocation->owner &&
          allocation->freeing_graph != graph.id);
  Node& node = graph.add(Free{allocation}, predecessors);
  allocation->freeing_graph = graph.id;
  allocation->freeing_node = node.id;
  return node;
}

uint64_t memory_attribute(int device, CUgraphMem_attribute which) {
  const std::lock_guard lock(state().mutex);
  const Account& account = state().accounts[device];
  switch (which) {
    case CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT:
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT:
      return account.reserved;
    case CU_GRAPH_MEM_ATTR_USED_MEM_HIGH:
      return account.most_used;
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH:
      return account.most_reserved;
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

void reset_high_mark(int device, CUgraphMem_attribute which) {
  const std::lock_guard lock(state().mutex);
  Account& account = state().accounts[device];
  require(which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || which == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  (which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ? account.most_used : account.most_reserved) =
      account.reserved;
}

void trim_memory(int device) {
  const std::lock_guard lock(state().mutex);
  Account& account = state().accounts[device];
  const uint64_t needed = round_up(account.live, kChunkSize);
  memory::refund(device, std::exchange(account.reserved, needed) - needed);
}

}  // namespace softwarp::device::graph
