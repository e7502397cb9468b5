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
    add_file(std::strtoul(entry.path().filename().c_str(), nullptr, 10), read_file(entry.path()));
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

  std::map<std::string_view, size_t> numbers;
  for (Outcome* outcome : in_order) {
    const auto [entry, is_new] = numbers.try_emplace(outcome->kernel->info.name, kernels.size());
    if (is_new) kernels.push_back({outcome->kernel});
    KernelTotal& total = kernels[entry->second];
    const Analysis analysis = analyse(*outcome);
    outcome->ns = std::round(analysis.estimate.ns);
    total.launches += outcome->launches;
    if (analysis.measurement.failed) total.failed_launches += outcome->launches;
    total.ns += outcome->ns * outcome->launches;
    total.outcomes.push_back(outcome);
    for (const Metric& metric : launch_metrics(analysis.measurement, machine, analysis.estimate)) {
      if ((metric.flags & kGated) != 0)
        total.gated[metric.name] += metric.value * outcome->launches;
    }
  }
  for (const TimedEvent& timed : events) {
    if (timed.launched_at.empty()) continue;
    ++kernels[numbers.at(timed.outcome->kernel->info.name)].launched_at[timed.launched_at];
  }
  for (KernelTotal& total : kernels) {
    ns += total.ns;
    std::ranges::sort(total.outcomes, {}, [](const Outcome* outcome) {
      return std::pair(-outcome->ns * outcome->launches, outcome->first_launch);
    });
  }
  std::ranges::sort(kernels, {}, [](const KernelTotal& total) {
    return std::pair(-total.ns, total.outcomes.front()->first_launch);
  });
  sum_library_calls();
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

Analysis Report::analyse(const Outcome& outcome) const {
  Analysis analysis{decode_measurement(outcome.encoded)};
  analysis.occupancy = arch::occupancy(*gpu.architecture, analysis.measurement.shape.resources);
  analysis.estimate = estimate(Workload(analysis.measurement, machine), machine);
  return analysis;
}

}  // namespace softwarp::profile
