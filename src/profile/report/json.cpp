#include "profile/report/json.h"

#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "engine/warp_call.h"
#include "profile/advice/advice.h"
#include "profile/model/metrics.h"
#include "profile/names.h"
#include "profile/report/output_file.h"

namespace softwarp::profile {
namespace {

// Later launches are abridged, so that the report of a long run can still be opened.
constexpr uint64_t kLaunchesInFull = 1000;
constexpr size_t kBytesInFull = 64 << 20;

Json number(double value) {
  return value == std::floor(value) ? Json(static_cast<uint64_t>(value)) : Json(value);
}

Json at(const Place& place) { return {{"file", place.file}, {"line", place.line}}; }

Json describe_lines(const KernelInfo& kernel, const Measurement& measurement) {
  Json lines = Json::array();
  // A kernel without line information has thousands of lines, so each is measured apart.
  auto site = measurement.sites.begin();
  for (const LineCounts& counts : measurement.lines) {
    Measurement alone{.lines = {counts}};
    for (; site != measurement.sites.end() && site->place <= counts.place; ++site) {
      alone.sites.push_back(*site);
    }
    Json line = at(kernel.places[counts.place]);
    Json& metrics = line["metrics"] = Json::object();
    for (const Metric& metric : count_metrics(alone)) {
      if (metric.value != 0) metrics[metric.name] = number(metric.value);
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

Json describe_site(const KernelInfo& kernel, const Site& site) {
  Json offsets(std::vector<Json>(32));
  for (const uint32_t lane : engine::Lanes(site.worst.mask))
    offsets[lane] = site.worst.offsets[lane];
  Json access = at(kernel.places[site.place]);
  access.update({{"memory", name_of(site.memory)},
                 {"operation", name_of(site.operation)},
                 {"width", site.width},
                 {"unit", site.memory == Memory::Shared ? "wavefronts" : "sectors"},
                 {"requests", site.traffic.requests},
                 {"actual", site.traffic.units},
                 {"ideal", site.traffic.ideal_units},
                 {"worst", Json{{"actual", site.worst.units},
                                {"ideal", site.worst.ideal_units},
                                {"offsets", offsets}}}});
  return access;
}

Json describe_advice(const KernelInfo& kernel, const Advice& advice) {
  Json json = {{"kind", advice.kind},
               {"message", advice.message},
               {"remedy", advice.remedy},
               {"estimated_gain", std::round(advice.gain * 1e4) / 1e4}};
  if (advice.place) json.update(at(kernel.places[*advice.place]));
  if (advice.site) json["access"] = *advice.site;
  return json;
}

Json describe_occupancy(const Report& report, const Analysis& analysis) {
  const uint64_t slots = uint64_t{1} * std::max(analysis.occupancy.blocks, 1) * report.gpu.sms;
  const uint64_t blocks = analysis.measurement.shape.blocks();
  return {{"blocks_per_sm", analysis.occupancy.blocks},
          {"warps_per_sm", analysis.occupancy.warps},
          {"limited_by", occupancy_limiter(analysis.occupancy)},
          {"full_waves", blocks / slots},
          {"tail_blocks", blocks % slots}};
}

Json describe_sample(const Measurement& measurement) {
  if (!measurement.is_sampled()) return nullptr;
  const Sampling& sampling = measurement.sampling;
  return {{"blocks", sampling.blocks},
          {"error", sampling.error / 1e6},
          {"depends_on_data", sampling.depends_on_data}};
}

// The members of an abridged launch. A repeat of an earlier launch refers to it for the rest.
std::string abridged(const Report& report, const Outcome& outcome, bool is_repeat) {
  const Analysis analysis = report.analyse(outcome);
  std::string text = R"("kernel":)" + dump(outcome.kernel->name);
  if (is_repeat) text += fmt::format(R"(,"same_as":{})", outcome.first_launch);
  const Measurement& measurement = analysis.measurement;
  if (!is_repeat)
    text +=
        "," + members_of({{"grid", measurement.shape.grid}, {"block", measurement.shape.block}});
  if (measurement.is_sampled()) text += R"(,"sample":)" + dump(describe_sample(measurement));
  text += R"(,"metrics":{)";
  for (const Metric& metric :
       launch_metrics(analysis.measurement, report.machine, analysis.estimate)) {
    if (metric.value == 0 || (is_repeat && (metric.flags & kBrief) == 0)) continue;
    text += fmt::format(R"("{}":{},)", metric.name, metric.value);
  }
  text.back() = '}';
  return text;
}

Json describe_calls(const LibraryTotal& total) {
  return {{"function", total.name},           {"calls", total.calls},
          {"operations", total.operations},   {"bytes", total.bytes},
          {"estimated_ns", number(total.ns)}, {"bound_by", total.longest.bound_name()}};
}

}  // namespace

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string members_of(const Json& object) {
  const std::string text = dump(object);
  return text.substr(1, text.size() - 2);
}

Json describe_gpu(const Report& report) {
  return {{"id", report.gpu.id},
          {"product", report.gpu.product},
          {"capability", arch::capability_name(report.gpu.capability())},
          {"sms", report.gpu.sms},
          {"warps_per_sm", report.gpu.architecture->warps_per_sm},
          {"dram_bytes_per_second", report.gpu.bandwidth_gbs * 1e9}};
}

Json describe_total(const Total& total) {
  Json sums = Json::object();
  for (const auto& [name, value] : total.gated) sums[name] = number(value);
  return {{"launches", total.launches},
          {"sampled_launches", total.sampled_launches},
          {"metrics", sums}};
}

Json describe_launch(const Report& report, const Outcome& outcome) {
  const KernelInfo& kernel = outcome.kernel->info;
  const Analysis analysis = report.analyse(outcome);
  const Measurement& measurement = analysis.measurement;
  Json metrics = Json::object();
  Json estimated = Json::array();
  for (const Metric& metric : launch_metrics(measurement, report.machine, analysis.estimate)) {
    metrics[metric.name] = number(metric.value);
    if ((metric.flags & kEstimate) != 0) estimated.push_back(metric.name);
  }
  Json busy = Json::object();
  for (size_t i = 0; i < kResources; ++i) {
    busy[name_of(static_cast<Resource>(i))] = number(std::round(analysis.estimate.busy_ns[i]));
  }
  Json advice = Json::array();
  for (const Advice& item : advise(kernel, measurement, report.machine, outcome.repeats)) {
    advice.push_back(describe_advice(kernel, item));
  }
  Json accesses = Json::array();
  for (const Site& site : measurement.sites) accesses.push_back(describe_site(kernel, site));
  const Roofline roofline = roofline_of(measurement.totals(), report.machine);
  const CacheTraffic& caches = measurement.caches;
  return {{"kernel", outcome.kernel->name},
          {"symbol", kernel.name},
          {"grid", measurement.shape.grid},
          {"block", measurement.shape.block},
          {"failed", measurement.failed},
          {"sample", describe_sample(measurement)},
          {"metrics", std::move(metrics)},
          {"estimated_metrics", std::move(estimated)},
          {"occupancy", describe_occupancy(report, analysis)},
          {"model", Json{{"bound_by", analysis.estimate.bound_name()},
                         {"busy_ns", std::move(busy)},
                         {"uncalibrated", measurement.totals()[Counter::TensorMemoryWork] != 0},
                         {"sampled", std::max(caches.l1_sampling, caches.l2_sampling) > 1},
                         {"l1_sampling", caches.l1_sampling},
                         {"l2_sampling", caches.l2_sampling}}},
          {"roofline", Json{{"precision", roofline.precision},
                            {"operations", number(roofline.operations)},
                            {"peak_per_second", roofline.peak_per_second}}},
          {"advice", std::move(advice)},
          {"lines", describe_lines(kernel, measurement)},
          {"accesses", std::move(accesses)}};
}

namespace {

Json describe_kernel(const KernelTotal& total) {
  Json kernel = {{"kernel", total.kernel->name}, {"symbol", total.kernel->info.name}};
  kernel.update(describe_total(total));
  kernel["launched_at"] = total.launched_at;
  for (const ConfigurationTotal& part : total.configurations) {
    Json& json = kernel["configurations"].emplace_back(
        Json{{"grid", part.configuration.grid},
             {"block", part.configuration.block},
             {"dynamic_shared", part.configuration.dynamic_shared}});
    json.update(describe_total(part));
  }
  return kernel;
}

// All but its last brace.
void write_report(const Report& report, OutputFile& file) {
  Json kernels = Json::array();
  for (const KernelTotal& total : report.kernels) kernels.push_back(describe_kernel(total));
  Json calls = Json::array();
  for (const LibraryTotal& total : report.library_calls) calls.push_back(describe_calls(total));
  const size_t start = file.size();
  file << "{"
       << members_of({{"command", report.command},
                      {"gpu", describe_gpu(report)},
                      {"sample", sample_mode_names()[static_cast<size_t>(report.sample)]},
                      {"refused_launches", report.refused_launches},
                      {"kernels", kernels},
                      {"library_calls", calls}})
       << ",\n\"launches\":[";

  std::unordered_map<const Outcome*, std::string> repeats;
  uint64_t index = 0;
  bool is_abridging = false;
  for (const TimedEvent& timed : report.events) {
    const Outcome* outcome = timed.outcome;
    if (outcome == nullptr) continue;
    if (!is_abridging && (index == kLaunchesInFull || file.size() - start > kBytesInFull)) {
      is_abridging = true;
      repeats.clear();
    }
    file << (index == 0 ? "\n{" : ",\n{");
    file.print(FMT_COMPILE(R"("id":{},"device":{},"stream":{},)"), index, timed.event.device,
               timed.event.track);
    if (is_abridging && index == outcome->first_launch) {
      file << abridged(report, *outcome, false);
    } else {
      std::string& members = repeats[outcome];
      if (members.empty()) {
        members = is_abridging ? abridged(report, *outcome, true)
                               : members_of(describe_launch(report, *outcome));
      }
      file << members;
    }
    file << "}";
    ++index;
  }
  file << "\n]";
}

}  // namespace

void write_json(const Reports& reports, const std::string& path) {
  OutputFile file(path);
  write_report(*reports[0], file);
  for (size_t i = 1; i < reports.size(); ++i) {
    file << (i == 1 ? ",\n\"other_gpus\":[\n" : ",\n");
    write_report(*reports[i], file);
    file << (i + 1 == reports.size() ? "}]" : "}");
  }
  file << "}\n";
  file.finish();
}

}  // namespace softwarp::profile
