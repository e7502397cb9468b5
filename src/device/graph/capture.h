// Builds a graph from what streams are asked to do. All of it needs graph::lock().
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "device/graph/graph.h"
#include "device/stream/capture.h"

namespace softwarp::device::graph {

// The calling thread's mode, as cuThreadExchangeStreamCaptureMode sets it.
CUstreamCaptureMode& thread_capture_mode();

// If the event has just been captured: the edges that waits for it make are of this kind.
void set_captured_edges(const Event& event, CUgraphEdgeData data);

class GraphCapture final : public Capture, public std::enable_shared_from_this<GraphCapture> {
 public:
  // Into a new graph if `graph` is null.
  static void begin(const std::shared_ptr<Stream>& stream, CUstreamCaptureMode mode,
                    std::shared_ptr<Graph> graph, std::vector<Edge> frontier);
  static Graph* end(Stream& stream);
  // Null if the stream is not being captured.
  static std::shared_ptr<GraphCapture> of(const Stream& stream);

  uint64_t id() const { return id_; }
  bool is_invalidated() const { return is_invalidated_; }
  Graph& graph() const { return *graph_; }

  // The nodes that the stream's next node will follow. Fails once the capture is invalidated.
  std::vector<Edge>& frontier(const Stream& stream);
  // The same as two arrays, which last until the next such call for the stream.
  std::pair<const CUgraphNode*, const CUgraphEdgeData*> lend_frontier(const Stream& stream);
  void extend_frontier(const Stream& stream, std::span<const Edge> edges);

  uint64_t allocate(Stream& stream, const CUmemPoolProps& properties, uint64_t size);
  void free(Stream& stream, uint64_t address);

  void add(Stream& stream, Operation operation) override;
  void record(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) override;
  void wait(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) override;
  void invalidate() override { is_invalidated_ = true; }
  void leave(Stream& stream) override;
  bool forbids_unsafe_calls() const override;

 private:
  struct Member {
    std::weak_ptr<Stream> stream;
    std::vector<Edge> frontier;
    std::vector<CUgraphNode> lent_nodes;
    std::vector<CUgraphEdgeData> lent_data;
  };

  void join(Stream& stream);
  void close(bool keeps_graph);
  [[noreturn]] void spoil(int code);
  bool is_joined();

  uint64_t id_ = 0;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread_;
  uint64_t origin_ = 0;  // Stream::id
  std::shared_ptr<Graph> graph_;
  bool owns_graph_ = false;
  std::atomic<bool> is_invalidated_{false};
  std::map<uint64_t, Member> members_;  // by Stream::id
};

}  // namespace softwarp::device::graph
