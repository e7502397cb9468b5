// Mistakes between streams and with the host, and correct programs that resemble them.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "scenario.h"

constexpr int kCount = 2048;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* data, int value) {
  data[threadIdx.x] = value;  // <- streams_store <- graph_lacks_edge <- event_too_early <- host_reads_managed <- freed_in_other_stream <- address_not_reused <- host_reads_registered <- gpus_unordered
}
__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // <- graph_lacks_edge <- event_too_early <- gpus_unordered
}

void fill_in_two_streams(int offset, int value) {
  Buffer<int> data(64);
  Stream first, second;
  fill<<<1, 32, 0, first>>>(data, 1);
  fill<<<1, 32, 0, second>>>(data + offset, value);
}
// expect: race
SCENARIO(streams_store) { fill_in_two_streams(31, 2); }
// expect: clean
SCENARIO(streams_store_apart) { fill_in_two_streams(32, 2); }
// expect: clean
SCENARIO(streams_store_same_value) { fill_in_two_streams(0, 1); }

void pass_by_event(bool records_first, bool is_graph) {
  Buffer<int> data(32), out(32);
  Stream first, second;
  cudaEvent_t event, joined;
  cudaEventCreate(&event);
  cudaEventCreate(&joined);
  if (is_graph) cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  if (records_first) cudaEventRecord(event, first);
  fill<<<1, 32, 0, first>>>(data, 1);
  if (!records_first) cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event);
  twice<<<1, 32, 0, second>>>(data, out);
  cudaEventRecord(joined, second);
  cudaStreamWaitEvent(first, joined);
  if (!is_graph) return;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamEndCapture(first, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, first);
  cudaGraphLaunch(executable, first);
}
// expect: race
SCENARIO(event_too_early) { pass_by_event(true, false); }
// expect: race
SCENARIO(graph_lacks_edge) { pass_by_event(true, true); }
// expect: clean
SCENARIO(graph_has_edge) { pass_by_event(false, true); }

// expect: race
SCENARIO(gpus_unordered) {
  Buffer<int> data(32);
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  Buffer<int> out(32);
  twice<<<1, 32>>>(data, out);
  cudaSetDevice(0);
  fill<<<1, 32>>>(data, 1);
}

// expect: race
SCENARIO(host_reads_managed) {
  int* data;
  cudaMallocManaged(&data, kBytes);
  fill<<<1, 32>>>(data, 1);
  std::printf("%d\n", data[5]);  // <- host_reads_managed
  cudaFree(data);
}

__managed__ int managed_total;
__global__ void count() {
  atomicAdd(&managed_total, 1);  // <- host_reads_managed_variable
}
// expect: race
SCENARIO(host_reads_managed_variable) {
  count<<<1, 32>>>();
  std::printf("%d\n", managed_total);  // <- host_reads_managed_variable
}

// Elements 100 to 199 are in flight while the host writes the first `count`, in the same page.
void refill_while_copying(int count) {
  Buffer<int> data(kCount);
  Stream stream;
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  cudaMemcpyAsync(data, pinned + 100, 400, cudaMemcpyHostToDevice, stream);  // <- host_overwrites_source
  for (int i = 0; i < count; ++i) const_cast<volatile int*>(pinned)[i] = i;  // <- host_overwrites_source
  cudaFreeHost(pinned);
}
// expect: race
SCENARIO(host_overwrites_source) { refill_while_copying(101); }
// expect: clean
SCENARIO(host_writes_beside_source) { refill_while_copying(100); }

// expect: clean
SCENARIO(system_calls_on_idle_pages) {
  Buffer<int> data(kCount);
  Stream stream;
  int* pinned;
  cudaMallocHost(&pinned, 2 * kBytes);
  const int file = open("/dev/zero", O_RDONLY);
  cudaMemcpyAsync(pinned, data, kBytes, cudaMemcpyDeviceToHost, stream);
  if (read(file, pinned + kCount, kBytes) != kBytes) std::abort();
  cudaStreamSynchronize(stream);
  if (read(file, pinned, kBytes) != kBytes) std::abort();
  cudaFreeHost(pinned);
}

// The program's own memory, which starts and ends in the middle of a page.
struct Registered {
  Registered() { cudaHostRegister(data, 4 * kBytes, cudaHostRegisterDefault); }
  ~Registered() { cudaHostUnregister(data); }

  std::vector<int> storage = std::vector<int>(4 * kCount);
  int* data = storage.data();
  volatile int* middle = data + 2 * kCount;
};
// expect: race
SCENARIO(host_reads_registered) {
  Registered host;
  fill<<<1, 32>>>(host.data + 2 * kCount, 1);
  std::printf("%d\n", host.middle[5]);  // <- host_reads_registered
}

void refill_registered(bool waits) {
  Buffer<int> data(4 * kCount);
  Stream stream;
  Registered host;
  cudaMemcpyAsync(data, host.data, 4 * kBytes, cudaMemcpyHostToDevice, stream);  // <- host_overwrites_registered
  if (waits) cudaStreamSynchronize(stream);
  host.middle[0] = 1;  // <- host_overwrites_registered
  cudaMemcpyAsync(host.data, data, 4 * kBytes, cudaMemcpyDeviceToHost, stream);
  twice<<<1, 32, 0, stream>>>(host.data + 2 * kCount, host.data + 2 * kCount);
}
// expect: race
SCENARIO(host_overwrites_registered) { refill_registered(false); }
// expect: clean
SCENARIO(host_waits_for_registered) { refill_registered(true); }

// expect: race
SCENARIO(many_copies_in_flight) {
  constexpr int kCopies = 20000;
  Buffer<int> data(kCount);
  int* pinned;
  cudaMallocHost(&pinned, kCopies * 64);
  for (int i = 0; i < kCopies; ++i) {
    cudaMemcpyAsync(pinned + i * 16, data, 64, cudaMemcpyDeviceToHost);  // <- many_copies_in_flight
  }
  std::printf("%d\n", pinned[kCopies * 16 - 1]);  // <- many_copies_in_flight
  cudaFreeHost(pinned);
}

// expect: clean
SCENARIO(host_function_in_order) {
  Stream stream;
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  fill<<<1, 32, 0, stream>>>(pinned, 1);
  cudaLaunchHostFunc(stream, [](void* data) { ++*static_cast<int*>(data); }, pinned);
  twice<<<1, 32, 0, stream>>>(pinned, pinned);
  while (cudaStreamQuery(stream) == cudaErrorNotReady) {
  }
  if (pinned[0] != 4) std::abort();
  cudaFreeHost(pinned);
}

// expect: clean
SCENARIO(host_function_tells_host) {
  Stream stream;
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  static std::atomic<bool> is_done;
  fill<<<1, 32, 0, stream>>>(pinned, 1);
  cudaLaunchHostFunc(stream, [](void*) { is_done = true; }, nullptr);
  while (!is_done) {
  }
  if (pinned[0] != 1) std::abort();
  cudaFreeHost(pinned);
}

__global__ void answer(volatile int* flags, int* data) {
  while (flags[0] == 0) {
  }
  __threadfence_system();
  data[0] *= 2;
  __threadfence_system();
  flags[1] = 1;
}
// expect: clean
SCENARIO(host_and_kernel_signal) {
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  volatile int* words = pinned;
  words[0] = words[1] = 0;
  answer<<<1, 1>>>(pinned, pinned + 2);
  words[2] = 21;
  words[0] = 1;
  while (words[1] == 0) {
  }
  if (words[2] != 42) std::abort();
  cudaFreeHost(pinned);
}

// expect: clean
SCENARIO(own_fault_handler_still_runs) {
  signal(SIGSEGV, [](int) {
    const bool is_written = write(STDOUT_FILENO, "cudaSuccess\n", 12) == 12;
    _exit(is_written ? 0 : 1);
  });
  Buffer<int> data(kCount);
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  cudaMemcpyAsync(pinned, data, kBytes, cudaMemcpyDeviceToHost);
  *static_cast<volatile int*>(mmap(nullptr, 4, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  std::abort();
}

// Each call is given bytes that share a page with those of unfinished work.
void use_in_system_calls(char* bytes, ssize_t size) {
  const auto expect = [&](ssize_t moved) { moved == size ? void() : std::abort(); };
  FILE* file = std::tmpfile();
  const int descriptor = fileno(file);
  iovec part{bytes, static_cast<size_t>(size)};
  expect(std::fwrite(bytes, 1, size, file));
  std::rewind(file);
  expect(std::fread(bytes, 1, size, file));
  expect(write(descriptor, bytes, size));
  expect(pread(descriptor, bytes, size, 0));
  expect(pwritev(descriptor, &part, 1, 0));
  expect(preadv(descriptor, &part, 1, 0));
  expect(syscall(SYS_pread64, descriptor, bytes, size, 0));
  expect(std::ifstream("/dev/zero").read(bytes, size).gcount());
  int ends[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  msghdr message{nullptr, 0, &part, 1};
  expect(send(ends[0], bytes, size, 0));
  expect(recvmsg(ends[1], &message, 0));
  if (fstat(descriptor, reinterpret_cast<struct stat*>(bytes)) != 0) std::abort();
}
// expect: clean
SCENARIO(system_calls_beside_a_copy) {
  constexpr size_t kHalf = 20'000;
  Buffer<char> data(kHalf);
  char* pinned;
  cudaMallocHost(&pinned, 2 * kHalf);
  cudaMemcpyAsync(pinned, data, kHalf, cudaMemcpyDeviceToHost);
  use_in_system_calls(pinned + kHalf, kHalf);
  cudaFreeHost(pinned);
}

__global__ void wait_for_host(const volatile char* flag) {
  while (*flag == 0) {
  }
}
// expect: clean
SCENARIO(system_calls_beside_a_kernel) {
  char* managed;
  cudaMallocManaged(&managed, 30'000);
  *managed = 0;
  wait_for_host<<<1, 1>>>(managed);
  use_in_system_calls(managed + 64, 20'000);
  *const_cast<volatile char*>(managed) = 1;
  cudaFree(managed);
}

// expect: race
SCENARIO(read_into_a_copy) {
  Buffer<char> data(64);
  char* pinned;
  cudaMallocHost(&pinned, 128);
  const int zeros = open("/dev/zero", O_RDONLY);
  cudaMemcpyAsync(data, pinned + 64, 64, cudaMemcpyHostToDevice);  // <- read_into_a_copy
  if (read(zeros, pinned, 65) != 65) std::abort();                 // <- read_into_a_copy
  cudaFreeHost(pinned);
}

// expect: use-after-free
SCENARIO(freed_in_other_stream) {
  Stream first, second;
  int* data;
  cudaMallocAsync(&data, kBytes, first);
  cudaStreamSynchronize(first);
  fill<<<1, 32, 0, second>>>(data, 1);
  cudaFreeAsync(data, first);  // <- freed_in_other_stream
}

// expect: use-after-free
SCENARIO(address_not_reused) {
  int* stale = Buffer<int>(32);
  Buffer<int> fresh(32);
  fill<<<1, 32>>>(stale, 1);
}

// expect: use-after-free
SCENARIO(freed_twice) {
  int* data;
  cudaMalloc(&data, kBytes);
  cudaFree(data);
  cudaFree(data);  // <- freed_twice
}

// expect: out-of-bounds
SCENARIO(copy_too_long) {
  static int host[kCount];
  cudaMemcpy(Buffer<int>(32), host, kBytes, cudaMemcpyHostToDevice);  // <- copy_too_long
}

// expect: uninitialized
SCENARIO(copy_of_nothing) {
  static int host[kCount];
  cudaMemcpy(host, Buffer<int>(kCount, false), kBytes, cudaMemcpyDeviceToHost);  // <- copy_of_nothing
}

// expect: api-error
SCENARIO(status_dropped) {
  int* data;
  cudaMalloc(&data, size_t{1} << 45);  // <- status_dropped
}

// expect: clean
SCENARIO(status_read) {
  int* data;
  if (cudaMalloc(&data, size_t{1} << 45) == cudaSuccess) std::abort();
}

// expect: clean
SCENARIO(last_error_read) {
  fill<<<1, 2048>>>(nullptr, 1);
  if (cudaGetLastError() == cudaSuccess) std::abort();
}

// expect: leak
SCENARIO(pinned_leak) {
  int* pinned;
  cudaMallocHost(&pinned, kBytes);  // <- pinned_leak
}

struct Kept {
  ~Kept() {
    if (device != nullptr) cudaFree(device);
    if (pinned != nullptr) cudaFreeHost(pinned);
  }
  int *device = nullptr, *pinned = nullptr;
} kept;

// expect: clean
SCENARIO(freed_by_a_static_destructor) {
  cudaMalloc(&kept.device, kBytes);
  cudaMallocHost(&kept.pinned, kBytes);
}

// expect: use-after-free
SCENARIO(host_reads_freed) {
  int* pinned;
  cudaMallocHost(&pinned, kBytes);
  cudaFreeHost(pinned);
  std::printf("%d\n", pinned[3]);  // <- host_reads_freed
}

__constant__ int factors[2];
__global__ void read_factor(int* out, int index) {
  *out = factors[index];  // <- constant_in_flight
}
void upload_beside_kernel(int index) {
  Buffer<int> out(1);
  Stream first, second;
  read_factor<<<1, 1, 0, first>>>(out, index);
  cudaMemcpyToSymbolAsync(factors, &index, 4, 4, cudaMemcpyHostToDevice, second);  // <- constant_in_flight
}
// expect: race
SCENARIO(constant_in_flight) { upload_beside_kernel(1); }
// expect: clean
SCENARIO(other_constant_in_flight) { upload_beside_kernel(0); }
