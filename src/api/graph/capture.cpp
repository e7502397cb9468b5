// Stream capture.
#include "device/graph/capture.h"

#include <algorithm>

#include "api/graph/handles.h"

namespace softwarp::api {

using graphs::GraphCapture;

SOFTWARP_DRIVER(cuStreamBeginCapture_v2, CUstream handle, CUstreamCaptureMode mode) {
  const auto target = stream(handle);
  const auto guard = graphs::lock();
  GraphCapture::begin(target, mode, nullptr, {});
}
SOFTWARP_DRIVER(cuStreamBeginCapture, CUstream handle) {
  do_cuStreamBeginCapture_v2(handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamBeginCapture, cuStreamBeginCapture_v2);

SOFTWARP_DRIVER(cuStreamBeginCaptureToGraph, CUstream handle, CUgraph into,
                const CUgraphNode* nodes, const CUgraphEdgeData* data, size_t count,
                CUstreamCaptureMode mode) {
  const auto target = stream(handle);
  const LockedGraph graph(into);
  GraphCapture::begin(target, mode, graph.shared(), edges_to(nodes, data, count));
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph);

SOFTWARP_DRIVER(cuStreamEndCapture, CUstream handle, CUgraph* graph) {
  const auto target = stream(handle);
  const auto guard = graphs::lock();
  optional_out(graph, nullptr);
  optional_out(graph, handle_of<CUgraph>(GraphCapture::end(*target)));
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamEndCapture, cuStreamEndCapture);

SOFTWARP_DRIVER(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode* mode) {
  require(in(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, graphs::thread_capture_mode());
}
SOFTWARP_RUNTIME_ALIAS(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode);

SOFTWARP_DRIVER(cuStreamGetCaptureInfo_v3, CUstream handle, CUstreamCaptureStatus* status,
                cuuint64_t* id, CUgraph* graph, const CUgraphNode** nodes,
                const CUgraphEdgeData** data, size_t* count) {
  const auto target = stream(handle);
  out(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (target->kind() == device::Stream::Kind::Legacy) {
    for (const auto& other : device::capturing_streams(target->context())) {
      require(other->kind() != device::Stream::Kind::Blocking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
  }
  if (target->capture() == nullptr) return;
  const auto guard = graphs::lock();
  const auto capture = GraphCapture::of(*target);
  if (capture == nullptr) return;
  optional_out(id, capture->id());
  *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  if (capture->is_invalidated()) return;
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  optional_out(graph, handle_of<CUgraph>(&capture->graph()));
  const std::vector<graphs::Edge>& frontier = capture->frontier(*target);
  optional_out(count, frontier.size());
  if (nodes == nullptr) return;
  require(data != nullptr || std::ranges::all_of(frontier, is_default, &graphs::Edge::data),
          CUDA_ERROR_LOSSY_QUERY);
  const auto [lent_nodes, lent_data] = capture->lend_frontier(*target);
  *nodes = lent_nodes;
  optional_out(data, lent_data);
}
SOFTWARP_DRIVER(cuStreamGetCaptureInfo_v2, CUstream handle, CUstreamCaptureStatus* status,
                cuuint64_t* id, CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  do_cuStreamGetCaptureInfo_v3(handle, status, id, graph, nodes, nullptr, count);
}
SOFTWARP_DRIVER(cuStreamGetCaptureInfo, CUstream handle, CUstreamCaptureStatus* status,
                cuuint64_t* id) {
  do_cuStreamGetCaptureInfo_v2(handle, status, id, nullptr, nullptr, nullptr);
}
SOFTWARP_DRIVER(cuStreamIsCapturing, CUstream handle, CUstreamCaptureStatus* status) {
  do_cuStreamGetCaptureInfo(handle, status, nullptr);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo_v3);
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetCaptureInfo_v3, cuStreamGetCaptureInfo_v3);
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2);
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetCaptureInfo_cuda12, cuStreamGetCaptureInfo);
SOFTWARP_RUNTIME_ALIAS(cudaStreamIsCapturing, cuStreamIsCapturing);

SOFTWARP_DRIVER(cuStreamUpdateCaptureDependencies_v2, CUstream handle, const CUgraphNode* nodes,
                const CUgraphEdgeData* data, size_t count, unsigned flags) {
  const auto target = stream(handle);
  const auto guard = graphs::lock();
  const auto capture = GraphCapture::of(*target);
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  const std::vector<graphs::Edge> edges = edges_to(nodes, data, count);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) capture->frontier(*target).clear();
  capture->extend_frontier(*target, edges);
}
SOFTWARP_DRIVER(cuStreamUpdateCaptureDependencies, CUstream handle, const CUgraphNode* nodes,
                size_t count, unsigned flags) {
  do_cuStreamUpdateCaptureDependencies_v2(handle, nodes, nullptr, count, flags);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaStreamUpdateCaptureDependencies_v2,
                       cuStreamUpdateCaptureDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaStreamUpdateCaptureDependencies_cuda12,
                       cuStreamUpdateCaptureDependencies);

}  // namespace softwarp::api
