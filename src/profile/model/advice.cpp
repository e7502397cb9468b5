#include "profile/model/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>

#include "engine/warp_call.h"
#include "profile/model/time_model.h"

namespace softwarp::profile {
namespace {

constexpr double kLeastWaste = 1.1;  // an access this close to the ideal is left alone
constexpr double kLeastGain = 0.02;  // for advice about the launch as a whole
// A thread that runs fewer instructions than this has no work worth dividing.
constexpr double kLeastThreadWork = 256;

std::string figure(double value) {
  const bool is_whole = std::abs(value - std::round(value)) < 0.05;
  return is_whole ? fmt::format("{:.0f}", value) : fmt::format("{:.1f}", value);
}

std::string_view verb_of(Operation operation) {
  if (operation == Operation::Load) return "reads";
  if (operation == Operation::Store) return "writes";
  return operation == Operation::Copy ? "copies" : "updates";
}

// The distance in bytes that most neighbouring lanes keep, if there is one.
std::optional<uint64_t> stride_of(const Request& request) {
  std::vector<int64_t> steps;
  for (const uint32_t lane : engine::Lanes(request.mask & request.mask << 1)) {
    steps.push_back(static_cast<int64_t>(request.offsets[lane] - request.offsets[lane - 1]));
  }
  if (steps.empty()) return std::nullopt;
  std::ranges::sort(steps);
  const int64_t median = steps[steps.size() / 2];
  const auto agreeing = static_cast<size_t>(std::ranges::count(steps, median));
  if (4 * agreeing < 3 * steps.size()) return std::nullopt;
  return std::abs(median);
}

std::string describe_stride(const Site& site, uint64_t stride) {
  if (site.is_float && (site.width == 4 || site.width == 8) && stride % site.width == 0) {
    return fmt::format("with a stride of {} {}", stride / site.width,
                       site.width == 4 ? "floats" : "doubles");
  }
  return fmt::format("with a stride of {} bytes", stride);
}

class Adviser {
 public:
  Adviser(const KernelInfo& kernel, const Measurement& measurement, const Machine& machine)
      : kernel_(kernel),
        measurement_(measurement),
        shape_(measurement.shape),
        machine_(machine),
        totals_(measurement.totals()),
        work_(measurement, machine),
        before_(estimate(work_, machine)) {}

  std::vector<Advice> run() {
    for (uint32_t i = 0; i < measurement_.sites.size(); ++i) {
      if (measurement_.sites[i].memory == Memory::Global) coalescing(i);
      if (measurement_.sites[i].memory == Memory::Shared) bank_conflicts(i);
    }
    contention();
    local_memory();
    spills();
    divergence();
    double_precision();
    partial_warps();
    occupancy();
    small_grid();
    tail();
    std::ranges::sort(advice_, {},
                      [](const Advice& a) { return std::tuple(-a.gain, a.site, a.kind); });
    return std::move(advice_);
  }

 private:
  [[nodiscard]] double gain_of(const Workload& work) const {
    return std::max(0.0, 1 - estimate(work, machine_).ns / before_.ns);
  }

  [[nodiscard]] std::string line(uint32_t place) const {
    const Place& at = kernel_.places[place];
    return fmt::format("{} {}", at.file.empty() ? "PTX line" : "line", at.line);
  }

  void add_if_worthwhile(Advice advice) {
    if (advice.gain >= kLeastGain) advice_.push_back(std::move(advice));
  }

  [[nodiscard]] Workload with_instructions_scaled(double factor) const {
    Workload work = work_;
    for (double* slots : {&work.issue, &work.fp32, &work.fp64, &work.integer, &work.special}) {
      *slots *= factor;
    }
    return work;
  }

  // Takes away some of a site's sectors and lines, and their share of the traffic behind L1.
  void remove_traffic(Workload& work, const Site& site, double sectors, double lines) const {
    const bool reads = site.operation == Operation::Load || site.operation == Operation::Copy;
    const double all_read = work_.l2_read_sectors + measurement_.caches.l1_load_hits;
    const double missed = reads ? work_.l2_read_sectors / std::max(all_read, 1.0) : 1;
    work.l1_cycles -= lines;
    double& l2_requests = reads ? work.l2_read_requests : work.l2_write_requests;
    l2_requests = std::max(0.0, l2_requests - lines * missed);
    double& l2_sectors = reads ? work.l2_read_sectors : work.l2_write_sectors;
    l2_sectors = std::max(0.0, l2_sectors - sectors * missed);
  }

  // DRAM traffic that the ideal sectors cannot explain is shared out by excess.
  void remove_wasted_dram(Workload& work, double excess) const {
    const Traffic all = measurement_.traffic(Memory::Global);
    const double share = excess / static_cast<double>(all.units - all.ideal_units);
    work.dram_bytes -=
        share * std::max(0.0, work.dram_bytes - 1.0 * all.ideal_units * kSectorBytes);
    work.lone_reads *= 1 - share;
    work.lone_writes *= 1 - share;
    work.partial_writes *= 1 - share;
  }

  void coalescing(uint32_t index) {
    const Site& site = measurement_.sites[index];
    const Traffic& traffic = site.traffic;
    if (traffic.units < kLeastWaste * traffic.ideal_units) return;
    const double excess = traffic.units - traffic.ideal_units;
    Workload work = work_;
    remove_traffic(work, site, excess, traffic.cycles - traffic.ideal_cycles);
    remove_wasted_dram(work, excess);

    Advice advice{.place = site.place, .site = index, .gain = gain_of(work)};
    const std::optional<uint64_t> stride = stride_of(site.worst);
    std::string pattern =
        stride && *stride != 0 ? describe_stride(site, *stride) : "scattered addresses";
    advice.kind = site.operation == Operation::Store ? "uncoalesced-store"
                  : site.operation == Operation::Load || site.operation == Operation::Copy
                      ? "uncoalesced-load"
                      : "uncoalesced-atomic";
    advice.remedy =
        "Give neighbouring lanes neighbouring addresses: swap the roles of the "
        "indices, keep each field in its own array, or go through shared memory.";
    if (stride == site.width) {
      advice.kind = "misaligned";
      pattern = "consecutive elements that start in mid-sector";
      advice.remedy = "Start each warp's elements at a multiple of 32 bytes.";
    }
    advice.message = fmt::format("{} {} {}: {} sectors a request where {} would do",
                                 line(site.place), verb_of(site.operation), pattern,
                                 figure(1.0 * traffic.units / traffic.requests),
                                 figure(1.0 * traffic.ideal_units / traffic.requests));
    advice_.push_back(std::move(advice));
  }

  void bank_conflicts(uint32_t index) {
    const Site& site = measurement_.sites[index];
    const Traffic& traffic = site.traffic;
    if (traffic.cycles <= kLeastWaste * traffic.ideal_cycles) return;
    Workload work = work_;
    work.l1_cycles -= traffic.cycles - traffic.ideal_cycles;
    const std::optional<uint64_t> stride = stride_of(site.worst);

    // An odd number of elements apart, lanes meet only where a warp spans several rows.
    const bool is_cause =
        stride && *stride != 0 && *stride % (uint64_t{2} * std::max(site.width, 4U)) == 0;
    advice_.push_back(
        {"bank-conflict",
         fmt::format("{} {} shared memory{}, a bank conflict: {} wavefronts a request where {} "
                     "would do",
                     line(site.place), verb_of(site.operation),
                     is_cause ? " " + describe_stride(site, *stride) : "",
                     figure(1.0 * traffic.units / traffic.requests),
                     figure(1.0 * traffic.ideal_units / traffic.requests)),
         is_atomic(site.operation)
             ? "Spread the lanes over more words, or combine their values with shuffles first."
             : "Pad each row by one element, or swizzle the index, so that the lanes fall in "
               "different banks.",
         site.place, index, gain_of(work)});
  }

  // The site of this memory and kind with the most units.
  [[nodiscard]] std::optional<uint32_t> busiest_site(Memory memory, bool atomics_only) const {
    std::optional<uint32_t> busiest;
    for (uint32_t i = 0; i < measurement_.sites.size(); ++i) {
      const Site& site = measurement_.sites[i];

      if (site.memory != memory || (atomics_only && !is_atomic(site.operation))) continue;
      if (!busiest || site.traffic.units > measurement_.sites[*busiest].traffic.units) busiest = i;
    }
    return busiest;
  }

  void contention() {
    const std::optional<uint32_t> index = busiest_site(Memory::Global, true);
    if (!index) return;
    const Site& site = measurement_.sites[*index];
    Workload work = work_;
    work.atomic_cycles /= shape_.resources.threads;
    add_if_worthwhile(
        {"atomic-contention",
         fmt::format("{} updates few addresses: its {} atomic requests wait for each other in L2",
                     line(site.place), site.traffic.requests),
         "Combine the values within each block first, and let one thread update global memory.",
         site.place, index, gain_of(work)});
  }

  void local_memory() {
    const std::optional<uint32_t> index = busiest_site(Memory::Local, false);
    if (!index) return;
    Workload work = work_;
    for (const Site& site : measurement_.sites) {
      if (site.memory != Memory::Local) continue;
      remove_traffic(work, site, site.traffic.units, site.traffic.cycles);
    }
    const uint32_t place = measurement_.sites[*index].place;
    const Traffic traffic = measurement_.traffic(Memory::Local);
    advice_.push_back(
        {"local-memory",
         fmt::format("{} uses local memory, as slow as global: {} requests and {} sectors in the "
                     "kernel",
                     line(place), traffic.requests, traffic.units),
         "Index a thread's arrays with constants, by unrolling, so that they can live in "
         "registers.",
         place, index, gain_of(work)});
  }

  void spills() {
    if (shape_.spill_bytes == 0) return;
    advice_.push_back(
        {"spills",
         fmt::format("ptxas uses {} bytes of stack a thread, for calls or to stay within {} "
                     "registers; the counts and the time leave that traffic out",
                     shape_.spill_bytes, shape_.resources.registers),
         "Build without -G, relax __launch_bounds__ or -maxrregcount, or keep fewer values "
         "alive."});
  }

  // The share of lanes that the block's size leaves in use.
  [[nodiscard]] double warp_fill() const {
    return shape_.resources.threads / (32 * work_.warps_per_block);
  }

  void divergence() {
    if (totals_[Counter::DivergentBranches] == 0) return;
    const LineCounts& worst = *std::ranges::max_element(
        measurement_.lines, {}, [](auto& at) { return at.counts[Counter::DivergentBranches]; });
    const double lanes =
        1.0 * totals_[Counter::ThreadInstructions] / totals_[Counter::Instructions];
    const double efficiency = lanes / 32 / warp_fill();
    if (efficiency > 0.85) return;
    Workload work = with_instructions_scaled(efficiency);
    work.mean_block_latency *= efficiency;
    work.longest_block_latency *= efficiency;
    advice_.push_back(
        {"divergence",
         fmt::format("{} splits the warp in {} of {} branches: the kernel's instructions run with "
                     "{} of 32 lanes",
                     line(worst.place), worst.counts[Counter::DivergentBranches],
                     worst.counts[Counter::Branches], figure(lanes)),
         "Arrange the work so that the lanes of a warp take the same path.", worst.place,
         std::nullopt, gain_of(work)});
  }

  void double_precision() {
    if (before_.bound != Resource::Fp64 || machine_.fp32_lanes < 8 * machine_.fp64_lanes) return;
    const LineCounts& worst = *std::ranges::max_element(
        measurement_.lines, {}, [](auto& at) { return at.counts[Counter::Fp64Slots]; });
    Workload work = work_;
    work.fp32 += work.fp64;
    work.fp64 = 0;
    add_if_worthwhile(
        {"fp64",
         fmt::format("{} computes in double, which this GPU does at 1/{} of the rate "
                     "of float",
                     line(worst.place), figure(machine_.fp32_lanes / machine_.fp64_lanes)),
         "Use float where it is accurate enough; a literal such as 0.5 is a double.", worst.place,
         std::nullopt, gain_of(work)});
  }

  void partial_warps() {
    if (warp_fill() == 1 || work_.blocks == 1) return;
    Workload work = with_instructions_scaled(warp_fill());
    work.blocks = std::ceil(work.blocks * warp_fill());
    add_if_worthwhile({"partial-warps",
                       fmt::format("blocks of {} threads leave {:.0f}% of their warps' lanes empty",
                                   shape_.resources.threads, 100 * (1 - warp_fill())),
                       "Make the block size a multiple of 32.", std::nullopt, std::nullopt,
                       gain_of(work)});
  }

  void occupancy() {
    const arch::Architecture& architecture = *machine_.architecture;
    const double share = work_.blocks_per_sm * work_.warps_per_block / architecture.warps_per_sm;
    if (share > 0.75 || work_.blocks <= work_.blocks_per_sm * machine_.sms) return;
    const arch::Occupancy occupancy = arch::occupancy(architecture, shape_.resources);
    Workload work = work_;
    work.blocks_per_sm = architecture.warps_per_sm / work.warps_per_block;
    std::string remedy = "Choose another block size: `softwarp occupancy` compares them.";
    if (occupancy.blocks == occupancy.limit_registers) {
      remedy = fmt::format("Use fewer than {} registers a thread, as with __launch_bounds__.",
                           shape_.resources.registers);
    } else if (occupancy.blocks == occupancy.limit_shared) {
      remedy = fmt::format("Use less than {} bytes of shared memory a block.",
                           shape_.resources.static_shared + shape_.resources.dynamic_shared);
    }
    add_if_worthwhile({"occupancy",
                       fmt::format("occupancy is {:.0f}%, limited by {}: {} of {} warps an SM are "
                                   "there to hide latency",
                                   100 * share, occupancy_limiter(occupancy), occupancy.warps,
                                   architecture.warps_per_sm),
                       remedy, std::nullopt, std::nullopt, gain_of(work)});
  }

  void small_grid() {
    const double slots = work_.blocks_per_sm * machine_.sms;
    const double thread_work =
        totals_[Counter::Instructions] / work_.blocks / work_.warps_per_block;
    const double parts = std::floor(std::min(slots / work_.blocks, thread_work / kLeastThreadWork));
    if (parts < 2) return;
    Workload work = work_;
    work.blocks *= parts;
    work.mean_block_latency /= parts;
    work.longest_block_latency /= parts;
    add_if_worthwhile({"small-grid",
                       fmt::format("the grid fills {} of the {} places for blocks on {} SMs",
                                   work_.blocks, slots, machine_.sms),
                       "Launch more blocks, each with less to do.", std::nullopt, std::nullopt,
                       gain_of(work)});
  }

  void tail() {
    const double slots = work_.blocks_per_sm * machine_.sms;
    const double full_waves = std::floor(work_.blocks / slots);
    const double rest = work_.blocks - full_waves * slots;
    if (full_waves == 0 || rest == 0 || rest > slots / 2) return;
    Workload work = work_;
    work.blocks = full_waves * slots;
    work.mean_block_latency *= work_.blocks / work.blocks;
    add_if_worthwhile(
        {"tail",
         fmt::format("the last of {} waves has {} blocks where {} would fit", full_waves + 1, rest,
                     slots),
         fmt::format("Share the work among {} blocks, with a grid-stride loop.", work.blocks),
         std::nullopt, std::nullopt, gain_of(work)});
  }

  const KernelInfo& kernel_;
  const Measurement& measurement_;
  const Shape& shape_;
  const Machine& machine_;
  Counts totals_;
  Workload work_;
  Estimate before_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise(const KernelInfo& kernel, const Measurement& measurement,
                           const Machine& machine) {
  return Adviser(kernel, measurement, machine).run();
}

std::string occupancy_limiter(const arch::Occupancy& occupancy) {
  const std::pair<int, const char*> limits[] = {{occupancy.limit_warps, "warps"},
                                                {occupancy.limit_registers, "registers"},
                                                {occupancy.limit_shared, "shared memory"},
                                                {occupancy.limit_blocks, "blocks"},
                                                {occupancy.limit_barriers, "barriers"}};
  std::string names;
  for (const auto& [limit, name] : limits) {
    if (limit == occupancy.blocks) names += (names.empty() ? "" : " and ") + std::string(name);
  }
  return names;
}

}  // namespace softwarp::profile
