#include "device/graph/capture.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "device/graph/memory.h"
#include "device/launch/kernel_launch.h"
#include "device/stream/event.h"
#include "device/stream/order_observer.h"
#include "device/stream/stream.h"

namespace softwarp::device::graph {
namespace {

struct Mark : CapturedEvent {
  std::vector<Edge> frontier;
};

uint64_t last_capture_id = 0;

// An edge that follows only the start of a kernel does not join that kernel's stream.
bool joins(const Edge& edge) {
  return edge.data.from_port == 0 || edge.data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
}

bool may_overlap_predecessors(const Operation& operation) {
  const auto* launch = operation.as<KernelLaunch>();
  if (launch == nullptr) return false;
  const auto hint = launch->hints.find(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  return hint != launch->hints.end() && hint->second.programmaticStreamSerializationAllowed != 0;
}

}  // namespace

CUstreamCaptureMode& thread_capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

void set_captured_edges(const Event& event, CUgraphEdgeData data) {
  const auto mark = std::static_pointer_cast<Mark>(event.captured());
  if (mark == nullptr) return;
  const auto guard = lock();
  for (Edge& edge : mark->frontier) edge.data = data;
}

void GraphCapture::begin(const std::shared_ptr<Stream>& stream, CUstreamCaptureMode mode,
                         std::shared_ptr<Graph> graph, std::vector<Edge> frontier) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(stream->kind() != Stream::Kind::Legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(stream->capture() == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  for (const Edge& edge : frontier) require(edge.node->graph == graph.get());
  const auto capture = std::make_shared<GraphCapture>();
  capture->id_ = ++last_capture_id;
  capture->mode_ = mode;
  capture->thread_ = std::this_thread::get_id();
  capture->origin_ = stream->id();
  capture->owns_graph_ = graph == nullptr;
  if (graph == nullptr) Graph::publish(graph = std::make_shared<Graph>());
  ++graph->captures;
  capture->graph_ = std::move(graph);
  capture->join(*stream);
  capture->frontier(*stream) = std::move(frontier);
}

Graph* GraphCapture::end(Stream& stream) {
  const std::shared_ptr<GraphCapture> capture = of(stream);
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (capture->origin_ != stream.id()) capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  int error = 0;
  if (capture->mode_ != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture->thread_ != std::this_thread::get_id()) {
    error = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  } else if (capture->is_invalidated_) {
    error = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  } else if (!capture->is_joined()) {
    error = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  }
  capture->close(error == 0);
  require(error == 0, error);
  return capture->graph_.get();
}

void GraphCapture::close(bool keeps_graph) {
  for (const auto& [id, member] : std::exchange(members_, {})) {
    if (const auto joined = member.stream.lock()) joined->set_capture(nullptr);
  }
  --graph_->captures;
  if (owns_graph_ && !keeps_graph) graph_->withdraw();
}

std::shared_ptr<GraphCapture> GraphCapture::of(const Stream& stream) {
  return std::static_pointer_cast<GraphCapture>(stream.capture());
}

// The nodes of a stream that only joined stay in the graph.
void GraphCapture::leave(Stream& stream) {
  const auto guard = lock();
  stream.set_capture(nullptr);
  if (stream.id() == origin_ && !members_.empty()) close(false);
}

// Whether the origin's frontier follows all that the other streams have captured.
bool GraphCapture::is_joined() {
  if (members_.size() == 1) return true;
  std::unordered_set<const Node*> reached;
  std::vector<Edge> pending = members_[origin_].frontier;
  while (!pending.empty()) {
    const Edge edge = pending.back();
    pending.pop_back();
    if (!joins(edge) || !reached.insert(edge.node).second) continue;
    pending.insert(pending.end(), edge.node->predecessors.begin(), edge.node->predecessors.end());
  }
  for (const auto& [id, member] : members_) {
    for (const Edge& edge : member.frontier) {
      if (!reached.contains(edge.node) && std::ranges::none_of(edge.node->successors, joins))
        return false;
    }
  }
  return true;
}

void GraphCapture::join(Stream& stream) {
  members_[stream.id()].stream = stream.weak_from_this();
  stream.set_capture(shared_from_this());
}

void GraphCapture::spoil(int code) {
  invalidate();
  fail(code);
}

std::vector<Edge>& GraphCapture::frontier(const Stream& stream) {
  const auto found = members_.find(stream.id());
  require(!is_invalidated_ && found != members_.end(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return found->second.frontier;
}

std::pair<const CUgraphNode*, const CUgraphEdgeData*> GraphCapture::lend_frontier(
    const Stream& stream) {
  Member& member = members_.at(stream.id());
  member.lent_nodes.clear();
  member.lent_data.clear();
  for (const Edge& edge : member.frontier) {
    member.lent_nodes.push_back(reinterpret_cast<CUgraphNode>(edge.node));
    member.lent_data.push_back(edge.data);
  }
  return {member.lent_nodes.data(), member.lent_data.data()};
}

void GraphCapture::extend_frontier(const Stream& stream, std::span<const Edge> edges) {
  std::vector<Edge>& known = frontier(stream);
  for (const Edge& edge : edges) {
    require(edge.node->graph == graph_.get());
    const auto same = std::ranges::find(known, edge.node, &Edge::node);
    if (same == known.end()) {
      known.push_back(edge);
    } else if (edge.data.from_port == 0) {
      *same = edge;  // the stronger of the two
    }
  }
}

uint64_t GraphCapture::allocate(Stream& stream, const CUmemPoolProps& properties, uint64_t size) {
  Allocate node = make_allocate(*graph_, frontier(stream), properties, {}, size);
  const uint64_t address = node.allocation->address();
  add(stream, std::move(node));
  return address;
}

void GraphCapture::free(Stream& stream, uint64_t address) {
  std::vector<Edge>& edges = frontier(stream);
  edges = {{&add_free(*graph_, edges, address)}};
}

void GraphCapture::add(Stream& stream, Operation operation) {
  const auto guard = lock();
  if (const auto* copy = operation.as<Copy>(); copy != nullptr && order_observer != nullptr)
    order_observer->copy_kept(*copy);
  if (operation.kind == OperationKind::Library) operation.context = &stream.context();
  std::vector<Edge>& edges = frontier(stream);
  for (Edge& edge : edges) {
    const bool joins_kernels = type_of(edge.node->operation) == CU_GRAPH_NODE_TYPE_KERNEL &&
                               type_of(operation) == CU_GRAPH_NODE_TYPE_KERNEL;
    if (joins_kernels && edge.data.from_port == 0 && may_overlap_predecessors(operation)) {
      edge.data = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                   .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    } else if (!joins_kernels && edge.data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
      edge.data = {};
    }
  }
  edges = {{&graph_->add(std::move(operation), edges)}};
}

void GraphCapture::record(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) {
  const auto guard = lock();
  if (is_external) return add(stream, RecordEvent{event});
  auto mark = std::make_shared<Mark>();
  mark->capture = weak_from_this();
  mark->frontier = frontier(stream);
  event->set_captured(std::move(mark));
}

void GraphCapture::wait(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) {
  const auto guard = lock();
  const std::shared_ptr<Capture> own = stream.capture();
  if (is_external) {
    require(own != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    return add(stream, WaitForEvent{event});
  }
  const auto mark = std::static_pointer_cast<Mark>(event->captured());
  if (mark == nullptr) {
    if (event->recording().milestone.stream == nullptr) return;  // it has never been recorded
    spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  }
  const std::shared_ptr<Capture> source = mark->capture.lock();
  require(source != nullptr && !members_.empty());
  if (source.get() != this) {
    source->invalidate();
    spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  if (own == nullptr) {
    if (stream.kind() == Stream::Kind::Legacy) spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    join(stream);
  }
  extend_frontier(stream, mark->frontier);
}

bool GraphCapture::forbids_unsafe_calls() const {
  const CUstreamCaptureMode caller = thread_capture_mode();
  if (caller == CU_STREAM_CAPTURE_MODE_RELAXED || mode_ == CU_STREAM_CAPTURE_MODE_RELAXED) {
    return false;
  }
  return thread_ == std::this_thread::get_id() ||
         (caller == CU_STREAM_CAPTURE_MODE_GLOBAL && mode_ == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

}  // namespace softwarp::device::graph
