// Memory that graphs allocate. Its address is fixed when the node is made; it is live, and counts
// against the card, from a launch until it is freed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "device/graph/node.h"

namespace softwarp::device::graph {

class GraphAllocation : public std::enable_shared_from_this<GraphAllocation> {
 public:
  // Null if no graph has allocated at this address.
  static std::shared_ptr<GraphAllocation> find(uint64_t address);

  GraphAllocation(int device, uint64_t size);
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;
  ~GraphAllocation();

  uint64_t address() const { return address_; }
  uint64_t size() const { return size_; }
  int device() const { return device_; }
  bool is_live() const;

  // Both take effect in the stream's order; without a stream, at once.
  void begin(Stream& stream);
  void end(Stream* stream);

  // Under graph::lock(): the ids of the graph that allocates it, and of the latest graph and node
  // that free it. Unless its own graph does, any number of others may, once each.
  uint64_t owner = 0, freeing_graph = 0, freeing_node = 0;

 private:
  void report(bool is_allocated, Stream* stream);

  const int device_;
  const uint64_t size_;
  const uint64_t address_;
  std::shared_ptr<GraphAllocation> while_live_;  // itself: live memory outlives its graph
  std::atomic<bool> is_reported_freed_{false};
};

// These need graph::lock(). An allocation takes the place of one that is freed before it.
Allocate make_allocate(const Graph& graph, std::span<const Edge> predecessors,
                       const CUmemPoolProps& properties, std::span<const CUmemAccessDesc> accesses,
                       uint64_t size);
Node& add_free(Graph& graph, std::span<const Edge> predecessors, uint64_t address);

uint64_t memory_attribute(int device, CUgraphMem_attribute which);
void reset_high_mark(int device, CUgraphMem_attribute which);
void trim_memory(int device);

}  // namespace softwarp::device::graph
