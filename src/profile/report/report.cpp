#include "profile/report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "profile/model/metrics.h"
#include "support/file.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

// Of copies, from `softwarp probe` on an H100 with pinned memory.
constexpr double kHostBytesPerNs = 45;

std::string dimensions(const std::array<uint32_t, 3>& size) {
  if (size[2] > 1) return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
  return size[1] > 1 ? fmt::format("{}x{}", size[0], size[1]) : std::to_string(size[0]);
}

void add_to(Total& total, const Outcome& outcome, const Measurement& measurement,
            const std::vector<Metric>& metrics) {
  total.launches += outcome.launches;
  if (measurement.failed) total.failed_launches += outcome.launches;
  if (measurement.is_sampled()) total.sampled_launches += outcome.launches;
  total.ns += outcome.ns * outcome.launches;
  total.outcomes.push_back(&outcome);
  for (const Metric& metric : metrics) {
    if ((metric.flags & kGated) != 0) total.gated[metric.name] += metric.value * outcome.launches;
  }
}

void sort_outcomes(Total& total) {
  std::ranges::sort(total.outcomes, {}, [](const Outcome* outcome) {
    return std::pair(-outcome->ns * outcome->launches, outcome->first_launch);
  });
}

std::pair<double, uint64_t> rank_of(const Total& total) {
  return {-total.ns, total.outcomes.front()->first_launch};
}

}  // namespace

std::string Configuration::text() const {
  return fmt::format("<<<{}, {}{}>>>", dimensions(grid), dimensions(block),
                     dynamic_shared != 0 ? fmt::format(", {}", dynamic_shared) : "");
}

std::string_view usual_line(const Total& total) {
  const auto launches = [](const auto& line) { return line.second; };
  return total.launched_at.empty()
             ? ""
             : std::ranges::max_element(total.launched_at, {}, launches)->first;
}

std::string Track::name() const {
  if (kind == Kind::Stream) return fmt::format("Stream {}", number);
  return fmt::format("{}, thread {}", kind == Kind::Calls ? "API calls" : "NVTX", number);
}

Track TimedEvent::track() const {
  Track::Kind kind = event.kind == EventKind::Call ? Track::Kind::Calls : Track::Kind::Stream;
  if (event.kind == EventKind::Range || event.kind == EventKind::Mark) {
    kind = Track::Kind::Annotations;
  }
  return {process, kind, event.track};
}

void Report::read_folder(const std::string& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const uint32_t process = std::strtoul(name.c_str(), nullptr, 10);
    add_file(process, read_file(entry.path()));
    if (const size_t dash = name.find('-'); dash != name.rfind('-'))
      programs[process] = name.substr(dash + 1, name.rfind('-') - dash - 1);
    is_incomplete |= entry.path().extension() == kCutShortSuffix;
  }
  finish();
}

void Report::add_file(uint32_t process, std::string contents) {
  std::string_view rest = files_.emplace_back(std::move(contents));
  std::vector<std::string_view> names;
  std::vector<const KernelEntry*> entries;
  std::vector<Outcome*> outcomes;
  for (Record record; take_record(rest, record);) {
    if (record.kind == RecordKind::Name) {
      names.push_back(record.bytes);
    } else if (record.kind == RecordKind::Kernel) {
      KernelEntry& entry = entries_.emplace_back(KernelEntry{decode_kernel(record.bytes)});
      entry.name = function_name(entry.info.name);
      entries.push_back(&entry);
    } else if (record.kind == RecordKind::Measurement) {
      outcomes.push_back(&outcomes_.emplace_back(Outcome{entries.at(record.kernel), record.bytes}));
    } else {
      TimedEvent& timed = events.emplace_back(TimedEvent{decode_event(record.bytes), process});
      if (timed.event.kind == EventKind::Kernel) timed.outcome = outcomes.at(timed.event.name);
      if (timed.event.launched_at != 0) timed.launched_at = names.at(timed.event.launched_at - 1);
      timed.name =
          timed.outcome != nullptr ? timed.outcome->kernel->name : names.at(timed.event.name);
    }
  }
}

void Report::finish() {
  std::ranges::sort(events, {}, [](const TimedEvent& timed) { return timed.event.start; });
  const uint64_t origin = events.empty() ? 0 : events.front().event.start;
  std::vector<Outcome*> in_order;
  for (TimedEvent& timed : events) {
    timed.event.start -= origin;
    const bool is_launch = timed.event.kind == EventKind::Call && contains(timed.name, "Launch");
    if (is_launch && timed.event.has_failed) ++refused_launches;
    if (timed.event.kind != EventKind::Call && timed.event.has_failed) ++failed_operations;
    if (timed.outcome == nullptr) continue;
    if (timed.outcome->launches++ == 0) {
      timed.outcome->first_launch = launches;
      in_order.push_back(timed.outcome);
    }
    ++launches;
  }
  sum_kernels(in_order);
  sum_library_calls();
}

void Report::sum_kernels(const std::vector<Outcome*>& in_order) {
  std::map<std::string_view, size_t> numbers;
  std::map<std::pair<size_t, Configuration>, ConfigurationTotal> parts;  // by kernel's number
  std::map<Outcome*, Total*> homes;
  for (Outcome* outcome : in_order) {
    const auto [entry, is_new] = numbers.try_emplace(outcome->kernel->info.name, kernels.size());
    if (is_new) kernels.emplace_back().kernel = outcome->kernel;
    const Analysis analysis = analyse(*outcome);
    const Shape& shape = analysis.measurement.shape;
    const Configuration configuration{shape.grid, shape.block,
                                      static_cast<uint32_t>(shape.resources.dynamic_shared)};
    ConfigurationTotal& part = parts[{entry->second, configuration}];
    part.configuration = configuration;
    homes[outcome] = &part;
    outcome->ns = std::round(analysis.estimate.ns);
    const std::vector<Metric> metrics =
        launch_metrics(analysis.measurement, machine, analysis.estimate);
    add_to(kernels[entry->second], *outcome, analysis.measurement, metrics);
    add_to(part, *outcome, analysis.measurement, metrics);
  }
  for (const auto& [outcome, part] : homes) outcome->repeats = part->launches;
  for (const TimedEvent& timed : events) {
    if (timed.launched_at.empty()) continue;
    ++kernels[numbers.at(timed.outcome->kernel->info.name)].launched_at[timed.launched_at];
    ++homes.at(timed.outcome)->launched_at[timed.launched_at];
  }
  for (auto& [key, part] : parts) {
    sort_outcomes(part);
    kernels[key.first].configurations.push_back(std::move(part));
  }
  for (KernelTotal& total : kernels) {
    ns += total.ns;
    sort_outcomes(total);
    std::ranges::sort(total.configurations, {}, rank_of);
  }
  std::ranges::sort(kernels, {}, rank_of);
}

void Report::sum_library_calls() {
  std::map<std::string_view, LibraryTotal> totals;
  for (const TimedEvent& timed : events) {
    if (timed.event.kind != EventKind::Library) continue;
    const Estimate call = estimate_call(timed.event);
    LibraryTotal& total = totals.try_emplace(timed.name, LibraryTotal{timed.name}).first->second;
    ++total.calls;
    total.operations += timed.event.operations;
    total.bytes += timed.event.bytes;
    total.ns += call.ns;
    if (call.ns > total.longest.ns) total.longest = call;
  }
  for (const auto& [name, total] : totals) library_calls.push_back(total);
  std::ranges::sort(library_calls, {},
                    [](const LibraryTotal& total) { return std::pair(-total.ns, total.name); });
}

Estimate Report::estimate_call(const Event& library_call) const {
  Estimate result = estimate(
      device::Cost{1.0 * library_call.operations, library_call.unit, library_call.bytes}, machine);
  result.ns = std::round(result.ns);
  return result;
}

double Report::estimated_ns(const TimedEvent& timed) const {
  const Event& event = timed.event;
  if (timed.outcome != nullptr) return timed.outcome->ns;
  if (event.kind == EventKind::Library) return estimate_call(event).ns;
  if (event.kind != EventKind::Copy && event.kind != EventKind::Fill) return 0;
  const double in_device =
      machine.dram_sustained_bytes_per_ns / (event.kind == EventKind::Copy ? 2 : 1);
  return std::round(kLaunchNs / 2 +
                    event.bytes / (contains(timed.name, "host") ? kHostBytesPerNs : in_device));
}

Analysis Report::analyse(const Outcome& outcome) const {
  Analysis analysis{decode_measurement(outcome.encoded)};
  analysis.occupancy = arch::occupancy(*gpu.architecture, analysis.measurement.shape.resources);
  analysis.estimate = estimate(Workload(analysis.measurement, machine), machine);
  return analysis;
}

}  // namespace softwarp::profile
