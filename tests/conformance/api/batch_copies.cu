// When a batch of copies reads its sources, and which attributes it takes.
#include "gate.h"

cudaStream_t stream;
int* target;

cudaError_t copy_one(const int* source, cudaMemcpyAttributes attributes, size_t start = 0) {
  void* to = target;
  const void* from = source;
  const size_t size = sizeof(int);
  return cudaMemcpyBatchAsync(&to, &from, &size, 1, &attributes, &start, 1, stream);
}

cudaError_t copy_box(const int* source, cudaMemcpyAttributes attributes) {
  cudaMemcpy3DBatchOp box{};
  box.src.type = box.dst.type = cudaMemcpyOperandTypePointer;
  box.src.op.ptr.ptr = const_cast<int*>(source);
  box.dst.op.ptr.ptr = target;
  box.extent = {sizeof(int), 1, 1};
  box.srcAccessOrder = attributes.srcAccessOrder;
  box.flags = attributes.flags;
  return cudaMemcpy3DBatchAsync(1, &box, 0, stream);
}

void delay(void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

// The source changes as soon as the call has returned, while the stream is still busy.
void read_during_call(const char* label, int* source) {
  for (const bool is_box : {false, true}) {
    const cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderDuringApiCall};
    MUST(cudaMemset(target, 0, sizeof(int)));
    MUST(cudaDeviceSynchronize());
    *source = 1;
    MUST(cudaLaunchHostFunc(stream, delay, nullptr));
    MUST(is_box ? copy_box(source, attributes) : copy_one(source, attributes));
    *source = 2;
    MUST(cudaStreamSynchronize(stream));
    printf("%s%s, during the call: %d\n", label, is_box ? " box" : "", fetch(target));
  }
}

// Earlier work of the stream changes the source.
void read_in_stream_order(const char* label, int* source) {
  for (const bool is_box : {false, true}) {
    const cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
    *source = 1;
    MUST(cudaLaunchHostFunc(stream, delay, nullptr));
    MUST(cudaLaunchHostFunc(stream, [](void* word) { *static_cast<int*>(word) = 3; }, source));
    MUST(is_box ? copy_box(source, attributes) : copy_one(source, attributes));
    MUST(cudaStreamSynchronize(stream));
    printf("%s%s, in stream order: %d\n", label, is_box ? " box" : "", fetch(target));
  }
}

cudaError_t copy_three(const int* source, size_t second_start) {
  void* to[] = {target, target + 1, target + 2};
  const void* from[] = {source, source, source};
  const size_t sizes[] = {4, 4, 4};
  cudaMemcpyAttributes attributes[] = {{cudaMemcpySrcAccessOrderStream},
                                       {cudaMemcpySrcAccessOrderAny}};
  size_t starts[] = {0, second_start};
  return cudaMemcpyBatchAsync(to, from, sizes, 3, attributes, starts, 2, stream);
}

int main() {
  int *pinned, plain = 0;
  target = device_zeros<int>(4);
  MUST(cudaMallocHost(&pinned, sizeof(int)));
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  read_during_call("pinned", pinned);
  read_during_call("pageable", &plain);
  read_in_stream_order("pinned", pinned);
  read_in_stream_order("pageable", &plain);

  TRY(copy_one(pinned, {cudaMemcpySrcAccessOrderInvalid}));
  TRY(copy_one(pinned, {static_cast<cudaMemcpySrcAccessOrder>(4)}));
  TRY(copy_one(pinned, {cudaMemcpySrcAccessOrderAny}, 7));
  TRY(copy_one(pinned, {cudaMemcpySrcAccessOrderAny, {}, {}, 1}));
  TRY(copy_one(pinned, {cudaMemcpySrcAccessOrderAny, {}, {}, 64}));
  TRY(copy_one(target + 1, {cudaMemcpySrcAccessOrderDuringApiCall}));
  TRY(copy_box(pinned, {cudaMemcpySrcAccessOrderInvalid}));
  TRY(copy_box(pinned, {cudaMemcpySrcAccessOrderAny, {}, {}, 64}));
  for (const size_t start : {0, 1, 2, 3, 4}) {
    SHOW(start);
    TRY(copy_three(pinned, start));
  }
  MUST(cudaStreamSynchronize(stream));

  for (const auto order : {cudaMemcpySrcAccessOrderStream, cudaMemcpySrcAccessOrderDuringApiCall}) {
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TRY(copy_one(pinned, {order}));
    TRY(cudaStreamEndCapture(stream, &graph));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TRY(copy_box(pinned, {order}));
    TRY(cudaStreamEndCapture(stream, &graph));
  }
}
