// Advice on where the lanes go in memory.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "engine/warp_call.h"
#include "profile/advice/case.h"
#include "profile/advice/padding.h"
#include "profile/count/memory_rules.h"

namespace softwarp::profile {
namespace {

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

// Takes away some of a site's sectors and lines, and their share of the traffic behind L1.
void remove_traffic(const Case& launch, Workload& work, const Site& site, double sectors,
                    double lines) {
  const bool reads = only_reads(site.operation);
  const double all_read = launch.work.l2_read_sectors + launch.measurement.caches.l1_load_hits;
  const double missed = reads ? launch.work.l2_read_sectors / std::max(all_read, 1.0) : 1;
  work.l1_cycles -= lines;
  double& l2_requests = reads ? work.l2_read_requests : work.l2_write_requests;
  l2_requests = std::max(0.0, l2_requests - lines * missed);
  double& l2_sectors = reads ? work.l2_read_sectors : work.l2_write_sectors;
  l2_sectors = std::max(0.0, l2_sectors - sectors * missed);
}

// DRAM traffic that the ideal sectors cannot explain is shared out by excess.
void remove_wasted_dram(const Case& launch, Workload& work, double excess) {
  const Traffic all = launch.measurement.traffic(Memory::Global);
  const double share = excess / static_cast<double>(all.units - all.ideal_units);
  work.dram_bytes -= share * std::max(0.0, work.dram_bytes - 1.0 * all.ideal_units * kSectorBytes);
  work.lone_reads *= 1 - share;
  work.lone_writes *= 1 - share;
  work.partial_writes *= 1 - share;
}

// One end of a cp.async may be slow only because of the other.
bool is_bad_by_itself(const Site& site) {
  const Request& worst = site.worst;
  if (site.memory == Memory::Shared) {
    const Wavefronts alone =
        shared_wavefronts(worst.offsets.data(), worst.mask, site.width, Operation::Store);
    return alone.actual > alone.ideal;
  }
  Footprint alone;
  find_global_footprint(worst.offsets.data(), worst.mask, site.width, alone);
  return alone.sectors >= kLeastWaste * alone.ideal_sectors;
}

void split_copy(Case& launch, uint32_t index) {
  const Site& site = launch.measurement.sites[index];
  Workload work = launch.work;
  work.l1_cycles -= site.traffic.cycles - site.traffic.ideal_cycles;
  for (const Site& source : launch.measurement.sites) {
    if (source.place != site.place || source.memory != Memory::Global ||
        source.operation != Operation::Copy)
      continue;
    if (is_bad_by_itself(source)) return;
    remove_traffic(launch, work, source, source.traffic.units - source.traffic.ideal_units, 0);
  }
  launch.add_if_worthwhile(
      {"split-copy",
       fmt::format("{} copies in parts, since its source and its target do not line up: {} "
                   "wavefronts a request where {} would do",
                   launch.line(site.place),
                   figure(1.0 * site.traffic.units / site.traffic.requests),
                   figure(1.0 * site.traffic.ideal_units / site.traffic.requests)),
       "Let neighbouring lanes copy whole aligned lines of 128 bytes. If padding is the cause, "
       "keep "
       "it until a swizzle takes its place; ldmatrix can follow one, but wmma cannot.",
       site.place, index, launch.gain_of(work)},
      0.05);
}

void coalescing(Case& launch, uint32_t index) {
  const Site& site = launch.measurement.sites[index];
  const Traffic& traffic = site.traffic;
  if (traffic.units < kLeastWaste * traffic.ideal_units) return;
  // The program does not choose what the lanes of these touch.
  if (is_bulk(site.form)) return;
  if (site.form == Form::Fragment && site.operation == Operation::Store) return;
  if (site.operation == Operation::Copy && !is_bad_by_itself(site)) return;
  const double excess = traffic.units - traffic.ideal_units;
  Workload work = launch.work;
  remove_traffic(launch, work, site, excess, traffic.cycles - traffic.ideal_cycles);
  remove_wasted_dram(launch, work, excess);

  Advice advice{.place = site.place, .site = index, .gain = launch.gain_of(work)};
  const std::optional<uint64_t> stride = stride_of(site.worst);
  std::string pattern =
      stride && *stride != 0 ? describe_stride(site, *stride) : "scattered addresses";
  advice.kind = site.operation == Operation::Store ? "uncoalesced-store"
                : only_reads(site.operation)       ? "uncoalesced-load"
                                                   : "uncoalesced-atomic";
  advice.remedy =
      "Give neighbouring lanes neighbouring addresses: swap the roles of the "
      "indices, keep each field in its own array, or go through shared memory.";
  if (is_fragment(site.form)) {
    pattern = "a matrix in short pieces";
    advice.remedy =
        "Copy the tile to shared memory, 16 bytes a lane, and load fragments from there.";
  } else if (stride == site.width) {
    advice.kind = "misaligned";
    pattern = "consecutive elements that start in mid-sector";
    advice.remedy = "Start each warp's elements at a multiple of 32 bytes.";
  }
  advice.message =
      fmt::format("{} {} {}: {} sectors a request where {} would do", launch.line(site.place),
                  verb_of(site.operation), pattern, figure(1.0 * traffic.units / traffic.requests),
                  figure(1.0 * traffic.ideal_units / traffic.requests));
  launch.advice.push_back(std::move(advice));
}

void bank_conflicts(Case& launch, uint32_t index) {
  const Site& site = launch.measurement.sites[index];
  const Traffic& traffic = site.traffic;
  if (traffic.cycles <= kLeastWaste * traffic.ideal_cycles || is_bulk(site.form)) return;
  if (site.operation == Operation::Copy && !is_bad_by_itself(site))
    return split_copy(launch, index);
  Workload work = launch.work;
  work.l1_cycles -= traffic.cycles - traffic.ideal_cycles;
  const std::optional<uint64_t> stride = stride_of(site.worst);

  // An odd number of elements apart, lanes meet only where a warp spans several rows.
  const bool is_cause = !is_fragment(site.form) && stride && *stride != 0 &&
                        *stride % (uint64_t{2} * std::max(site.width, 4U)) == 0;
  launch.advice.push_back(
      {"bank-conflict",
       fmt::format("{} {} shared memory{}, a bank conflict: {} wavefronts a request where {} "
                   "would do",
                   launch.line(site.place), verb_of(site.operation),
                   is_cause ? " " + describe_stride(site, *stride) : "",
                   figure(1.0 * traffic.units / traffic.requests),
                   figure(1.0 * traffic.ideal_units / traffic.requests)),
       is_atomic(site.operation)
           ? "Spread the lanes over more words, or combine their values with shuffles first."
           : remedy_for_conflict(launch.measurement, site),
       site.place, index, launch.gain_of(work)});
}

// The site of this memory and kind with the most units.
std::optional<uint32_t> busiest_site(const Case& launch, Memory memory, bool atomics_only) {
  std::optional<uint32_t> busiest;
  for (uint32_t i = 0; i < launch.measurement.sites.size(); ++i) {
    const Site& site = launch.measurement.sites[i];

    if (site.memory != memory || (atomics_only && !is_atomic(site.operation))) continue;
    if (!busiest || site.traffic.units > launch.measurement.sites[*busiest].traffic.units)
      busiest = i;
  }
  return busiest;
}

void contention(Case& launch) {
  const std::optional<uint32_t> index = busiest_site(launch, Memory::Global, true);
  if (!index) return;
  const Site& site = launch.measurement.sites[*index];
  Workload work = launch.work;
  work.atomic_cycles /= launch.shape.resources.threads;
  launch.add_if_worthwhile(
      {"atomic-contention",
       fmt::format("{} updates few addresses: its {} atomic requests wait for each other in L2",
                   launch.line(site.place), site.traffic.requests),
       "Combine the values within each block first, and let one thread update global memory.",
       site.place, index, launch.gain_of(work)});
}

void local_memory(Case& launch) {
  const std::optional<uint32_t> index = busiest_site(launch, Memory::Local, false);
  if (!index) return;
  Workload work = launch.work;
  for (const Site& site : launch.measurement.sites) {
    if (site.memory != Memory::Local) continue;
    remove_traffic(launch, work, site, site.traffic.units, site.traffic.cycles);
  }
  const uint32_t place = launch.measurement.sites[*index].place;
  const Traffic traffic = launch.measurement.traffic(Memory::Local);
  launch.advice.push_back(
      {"local-memory",
       fmt::format("{} uses local memory, as slow as global: {} requests and {} sectors in the "
                   "kernel",
                   launch.line(place), traffic.requests, traffic.units),
       "Index a thread's arrays with constants, by unrolling, so that they can live in "
       "registers.",
       place, index, launch.gain_of(work)});
}

void spills(Case& launch) {
  if (launch.shape.spill_bytes == 0) return;
  launch.advice.push_back(
      {"spills",
       fmt::format("ptxas uses {} bytes of stack a thread, for calls or to stay within {} "
                   "registers; the counts and the time leave that traffic out",
                   launch.shape.spill_bytes, launch.shape.resources.registers),
       "Build without -G, relax __launch_bounds__ or -maxrregcount, or keep fewer values "
       "alive."});
}

// Bytes and halves take as many instructions and as much waiting as 16 bytes a lane would.
void narrow_accesses(Case& launch) {
  const std::optional<uint32_t> index = busiest_site(launch, Memory::Global, false);
  if (!index) return;
  const auto is_narrow = [](const Site& site) {
    return site.memory == Memory::Global && site.form == Form::Plain && site.width < 4 &&
           !is_atomic(site.operation) && stride_of(site.worst) == site.width;
  };
  uint64_t requests = 0;
  for (const Site& site : launch.measurement.sites)
    requests += is_narrow(site) ? site.traffic.requests : 0;
  const Site& site = launch.measurement.sites[*index];
  const bool does_little_else = 32 * requests >= launch.totals[Counter::Instructions] &&
                                2 * requests > launch.measurement.traffic(Memory::Global).requests;
  if (!is_narrow(site) || !does_little_else) return;
  Workload work = launch.with_instructions_scaled(0.5);
  work.l1_cycles -= 0.75 * requests;
  work.blocks =
      std::max(work.blocks / 4, std::min(work.blocks, work.blocks_per_sm * launch.machine.sms));
  launch.add_if_worthwhile(
      {"narrow-access",
       fmt::format("{} {} {} bytes a request, where one can move 512", launch.line(site.place),
                   verb_of(site.operation),
                   figure(1.0 * site.traffic.bytes / site.traffic.requests)),
       "Let each thread move several elements as one vector, such as half2 or uchar4. Its address "
       "must be a multiple of its size.",
       site.place, index, launch.gain_of(work)},
      0.1);
}

}  // namespace

void advise_on_accesses(Case& launch) {
  for (uint32_t i = 0; i < launch.measurement.sites.size(); ++i) {
    if (launch.measurement.sites[i].memory == Memory::Global) coalescing(launch, i);
    if (launch.measurement.sites[i].memory == Memory::Shared) bank_conflicts(launch, i);
  }
  contention(launch);
  local_memory(launch);
  spills(launch);
  narrow_accesses(launch);
}

}  // namespace softwarp::profile
