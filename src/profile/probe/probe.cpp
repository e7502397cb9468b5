#include "profile/probe/probe.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "profile/measurement.h"
#include "profile/probe/kernels.h"
#include "profile/spool_writer.h"

namespace softwarp::profile {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;
constexpr double kLeastSampleNs = 10e6;

class Probe {
 public:
  Probe(const Driver& driver, ProbedDevice& device,
        const std::function<void(const Figure&)>& on_figure)
      : driver_(driver), device_(device), on_figure_(on_figure) {
    size_t free = 0;
    size_t total = 0;
    SOFTWARP_DRIVER_CALL(driver_, cuMemGetInfo, &free, &total);
    // A virtual GPU's memory is the host's, and there may be little of that.
    const uint64_t wanted = (device.is_virtual ? 32 : 1024) * kMebibyte;
    bytes_ = std::min(wanted, free / 4 / kMebibyte * kMebibyte);
    if (bytes_ == 0) throw std::runtime_error("the device has too little free memory to measure");
    SOFTWARP_DRIVER_CALL(driver_, cuMemAlloc, &buffer_, bytes_);
    SOFTWARP_DRIVER_CALL(driver_, cuMemAlloc, &other_, bytes_);
    SOFTWARP_DRIVER_CALL(driver_, cuMemAlloc, &result_, size_t{16});
    SOFTWARP_DRIVER_CALL(driver_, cuModuleLoadData, &module_, probe_ptx(device.capability).c_str());
  }

  void bandwidths() {
    report({"device_copy_gbs", "copy within the device, read plus written", "GB/s"}, [&] {
      const int copies = device_.is_virtual ? 1 : 10;
      return 2.0 * bytes_ * copies / elapsed_ns([&] {
               for (int i = 0; i < copies; ++i) {
                 SOFTWARP_DRIVER_CALL(driver_, cuMemcpyDtoD, other_, buffer_, bytes_);
               }
             });
    });
    std::vector<char> pageable(std::min(bytes_, 256 * kMebibyte), 1);
    void* pinned = nullptr;
    SOFTWARP_DRIVER_CALL(driver_, cuMemAllocHost, &pinned, pageable.size());
    transfers("pinned", pinned, pageable.size());
    transfers("pageable", pageable.data(), pageable.size());
    SOFTWARP_DRIVER_CALL(driver_, cuMemFreeHost, pinned);
  }

  void latencies() {
    report({"clock_mhz", "clock of an SM", "MHz"}, [&] {
      const double ns = elapsed_ns([&] { launch("spin", 1, 1, 0, 20'000'000); });
      return 1e3 * result() / ns;
    });
    report({"fp32_latency_cycles", "latency of an fp32 multiply-add", "cycles"},
           [&] { return cycles_per_step("chain_f32", 0, 1); });
    report({"fp64_latency_cycles", "latency of an fp64 multiply-add", "cycles"},
           [&] { return cycles_per_step("chain_f64", 0, 1); });
    report({"shared_latency_cycles", "latency of shared memory", "cycles"},
           [&] { return cycles_per_step("chain_shared", 0, 1); });
    uint32_t lap = link_ring(16 * uint64_t{1024});
    report({"l1_latency_cycles", "latency of L1", "cycles"},
           [&] { return cycles_per_step("chain_l1", buffer_, lap); });
    // One SM is close to only part of a large L2.
    lap = link_ring(std::min<uint64_t>({device_.l2_bytes / 4U, 8 * kMebibyte, bytes_}));
    report({"l2_latency_cycles", "latency of L2", "cycles"},
           [&] { return cycles_per_step("chain_l2", buffer_, lap); });
    link_ring(std::min(bytes_, 64 * kMebibyte));
    report({"dram_latency_cycles", "latency of DRAM", "cycles"}, [&] {
      SOFTWARP_DRIVER_CALL(driver_, cuMemsetD8, other_, uint8_t{1}, bytes_);  // empties the caches
      return cycles_per_step("chain_l2", buffer_, 1);
    });
  }

  void peak(const std::string& precision, const char* kernel) {
    constexpr unsigned kThreads = 256;
    const unsigned blocks = 8 * device_.sms;
    uint32_t rounds = 1;
    const auto run = [&] {
      return elapsed_ns([&] { launch(kernel, blocks, kThreads, 0, rounds); });
    };
    run();
    while (run() < kLeastSampleNs && rounds < 1 << 20) rounds *= 2;
    report({precision + "_gflops", "peak " + precision + " arithmetic", "GFLOP/s"},
           [&] { return 2.0 * kStepsPerRound * rounds * kThreads * blocks / run(); });
  }

 private:
  // The median of several samples, after one that warms the device up.
  void report(Figure figure, const std::function<double()>& sample) {
    sample();
    std::vector<double> values(device_.is_virtual ? 3 : 9);
    std::ranges::generate(values, sample);
    std::ranges::sort(values);
    figure.value = values[values.size() / 2];
    on_figure_(device_.figures.emplace_back(std::move(figure)));
  }

  double elapsed_ns(const std::function<void()>& work) const {
    SOFTWARP_DRIVER_CALL(driver_, cuCtxSynchronize);
    const uint64_t start = now_ns();
    work();
    SOFTWARP_DRIVER_CALL(driver_, cuCtxSynchronize);
    return now_ns() - start;
  }

  void transfers(const std::string& kind, void* host, size_t size) {
    report({kind + "_to_device_gbs", "copy from " + kind + " host memory", "GB/s"}, [&] {
      return size /
             elapsed_ns([&] { SOFTWARP_DRIVER_CALL(driver_, cuMemcpyHtoD, buffer_, host, size); });
    });
    report({kind + "_from_device_gbs", "copy to " + kind + " host memory", "GB/s"}, [&] {
      return size /
             elapsed_ns([&] { SOFTWARP_DRIVER_CALL(driver_, cuMemcpyDtoH, host, buffer_, size); });
    });
  }

  void launch(const char* name, unsigned blocks, unsigned threads, CUdeviceptr argument,
              uint32_t count) {
    CUfunction function = nullptr;
    SOFTWARP_DRIVER_CALL(driver_, cuModuleGetFunction, &function, module_, name);
    std::array<void*, 3> parameters = {&result_, &argument, &count};
    SOFTWARP_DRIVER_CALL(driver_, cuLaunchKernel, function, blocks, 1U, 1U, threads, 1U, 1U, 0U,
                         nullptr, parameters.data(), nullptr);
  }

  [[nodiscard]] double result() const {
    uint64_t cycles = 0;
    SOFTWARP_DRIVER_CALL(driver_, cuMemcpyDtoH, &cycles, result_, sizeof cycles);
    return cycles;
  }

  double cycles_per_step(const char* kernel, CUdeviceptr first, uint32_t untimed_rounds) {
    launch(kernel, 1, 1, first, untimed_rounds);
    return result() / (kTimedRounds * kStepsPerRound);
  }

  // Links the first `size` bytes, a line at a time and in random order, so that no prefetcher
  // helps. Returns the rounds of a lap.
  uint32_t link_ring(uint64_t size) {
    constexpr size_t kWordsPerLine = kLineBytes / sizeof(uint64_t);
    std::vector<size_t> order(std::max<uint64_t>(size / kLineBytes, 1));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order,
                         std::mt19937(1));  // repeatable
    std::vector<uint64_t> words(order.size() * kWordsPerLine);
    for (size_t i = 0; i < order.size(); ++i) {
      words[order[i] * kWordsPerLine] = buffer_ + order[(i + 1) % order.size()] * kLineBytes;
    }
    SOFTWARP_DRIVER_CALL(driver_, cuMemcpyHtoD, buffer_, words.data(), order.size() * kLineBytes);
    return order.size() / kStepsPerRound + 1;
  }

  const Driver& driver_;
  ProbedDevice& device_;
  const std::function<void(const Figure&)>& on_figure_;
  uint64_t bytes_ = 0;
  CUdeviceptr buffer_ = 0;
  CUdeviceptr other_ = 0;
  CUdeviceptr result_ = 0;
  CUmodule module_ = nullptr;
};

}  // namespace

ProbedDevice identify(const Driver& driver) {
  ProbedDevice device{
      .name = driver.device_name(),
      .is_virtual = driver.is_virtual(),
      .capability = 10 * driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .sms = driver.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .clock_mhz = driver.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
      .memory_clock_mhz = driver.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000,
      .bus_bits = driver.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
      .l2_bytes = driver.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
  size_t free = 0;
  SOFTWARP_DRIVER_CALL(driver, cuMemGetInfo, &free, &device.memory_bytes);
  return device;
}

void measure(const Driver& driver, ProbedDevice& device,
             const std::function<void(const Figure&)>& on_figure) {
  Probe probe(driver, device, on_figure);
  probe.bandwidths();
  probe.latencies();
  probe.peak("fp32", "peak_f32");
  probe.peak("fp64", "peak_f64");
}

}  // namespace softwarp::profile
