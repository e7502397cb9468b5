// The report as one HTML file. The scripts in profile/page draw it from the data in it.
#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <set>

#include "profile/names.h"
#include "profile/report/comparison.h"
#include "profile/report/json.h"
#include "profile/report/output_file.h"
#include "support/file.h"
#include "support/source_names.h"

namespace softwarp::profile {
namespace {

constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kDataMark = "PROFILE_DATA";

// What keeps the page quick to open.
constexpr size_t kMostKernels = 200;
constexpr size_t kMostOfKernel = 12;  // configurations, and distinct launches of each
constexpr size_t kMostLaunches = 400;
constexpr size_t kMostSlices = 10000;
constexpr size_t kMostTracks = 40;
constexpr size_t kLongestLabel = 80;
constexpr uintmax_t kLargestSource = 2 << 20;

// Points of [value, resident warps] as one of a block's resources changes.
Json occupancy_curves(const arch::Architecture& architecture, const arch::BlockResources& actual) {
  const auto curve = [&](int first, int last, int step, auto change) {
    Json points = Json::array();
    for (int value = first; value <= last; value += step) {
      arch::BlockResources block = actual;
      change(block, value);
      points.push_back({value, arch::occupancy(architecture, block).warps});
    }
    return points;
  };
  return {{"threads", curve(32, 1024, 32, [](auto& block, int n) { block.threads = n; })},
          {"registers", curve(8, architecture.regs_per_thread, 8,
                              [](auto& block, int n) { block.registers = n; })},
          {"shared", curve(0, architecture.shared_per_block_optin, 2048, [](auto& block, int n) {
             block.static_shared = 0;
             block.dynamic_shared = n;
           })}};
}

// A run of events too close to tell apart becomes one slice.
Json timeline(const Report& report) {
  uint64_t end = 1;
  for (const TimedEvent& timed : report.events) {
    end = std::max(end, timed.event.start + timed.event.duration);
  }
  struct Slice {
    const TimedEvent* first;
    uint64_t end;
    uint64_t count;
  };
  std::map<Track, std::vector<Slice>> tracks;
  for (const TimedEvent& timed : report.events) {
    const Track key = timed.track();
    if (tracks.size() >= kMostTracks && !tracks.contains(key)) continue;
    tracks[key].push_back({&timed, timed.event.start + timed.event.duration, 1});
  }
  const uint64_t grain =
      report.events.size() > kMostSlices ? end / (kMostSlices / tracks.size()) : 0;
  Json rows = Json::array();
  for (const auto& [key, all] : tracks) {
    std::vector<Slice> slices;
    for (const Slice& slice : all) {
      if (!slices.empty() && slice.end - slices.back().first->event.start < grain) {
        slices.back().end = std::max(slices.back().end, slice.end);
        ++slices.back().count;
      } else {
        slices.push_back(slice);
      }
    }
    Json list = Json::array();
    for (const Slice& slice : slices) {
      const Event& event = slice.first->event;
      list.push_back({event.start, slice.end - event.start, name_of(event.kind),
                      shortened_function(slice.first->name, kLongestLabel), slice.count});
    }
    rows.push_back({{"name", key.name()}, {"slices", std::move(list)}});
  }
  return {{"ns", end}, {"tracks", std::move(rows)}};
}

Json sources(const std::set<std::string>& paths) {
  Json texts = Json::object();
  for (const std::string& path : paths) {
    std::error_code error;
    if (std::filesystem::file_size(path, error) > kLargestSource || error) continue;
    try {
      texts[path] = read_file(path);
    } catch (const std::system_error&) {
      continue;  // the page shows the counts without the text
    }
  }
  return texts;
}

Json describe_entry(const Report& report, const KernelTotal& total, const ConfigurationTotal& part,
                    size_t most_launches, std::set<std::string>& paths) {
  Json entry = describe_total(part);
  entry.update({{"kernel", total.kernel->name},
                {"configuration", part.configuration.text()},
                {"has_others", total.configurations.size() > 1},
                {"launched_at", usual_line(part)},
                {"distinct", part.outcomes.size()}});
  for (const Outcome* outcome : part.outcomes | std::views::take(most_launches)) {
    const Measurement measurement = decode_measurement(outcome->encoded);
    Json launch = describe_launch(report, *outcome);
    launch["id"] = outcome->first_launch;
    launch["repeats"] = outcome->launches;
    launch["curves"] = occupancy_curves(*report.gpu.architecture, measurement.shape.resources);
    entry["shown"].push_back(std::move(launch));
    for (const LineCounts& line : measurement.lines)
      paths.insert(outcome->kernel->info.places[line.place].file);
  }
  return entry;
}

// Each configuration of a kernel is an entry of its own.
Json describe_report(const Report& report) {
  std::vector<std::pair<const KernelTotal*, const ConfigurationTotal*>> shown;
  size_t all = 0;
  for (const KernelTotal& total : report.kernels) {
    all += total.configurations.size();
    for (const ConfigurationTotal& part : total.configurations | std::views::take(kMostOfKernel)) {
      if (shown.size() < kMostKernels) shown.emplace_back(&total, &part);
    }
  }
  Json kernels = Json::array();
  std::set<std::string> paths;
  for (const auto& [total, part] : shown) {
    kernels.push_back(describe_entry(report, *total, *part,
                                     std::min(kMostOfKernel, kMostLaunches / shown.size()), paths));
  }
  return {{"command", report.command},
          {"gpu", describe_gpu(report)},
          {"launches", report.launches},
          {"hidden", all - shown.size()},
          {"ns", report.ns},
          {"kernels", std::move(kernels)},
          {"sources", sources(paths)},
          {"timeline", timeline(report)}};
}

Json describe_comparison(const Comparison& comparison) {
  Json groups = Json::array();
  for (const Comparison::Group& group : comparison.groups | std::views::take(1 + kMostKernels)) {
    Json rows = Json::array();
    for (const Comparison::Row& row : group.rows) {
      Json cells = Json::array();
      for (const Comparison::Cell& cell : row.cells) {
        cells.push_back({{"text", cell.text},
                         {"cost", cell.cost ? Json(*cell.cost) : Json()},
                         {"change", cell.change}});
      }
      rows.push_back({{"title", row.title}, {"cells", std::move(cells)}});
    }
    groups.push_back({{"title", group.title}, {"rows", std::move(rows)}});
  }
  return {{"headings", comparison.headings},
          {"hidden", comparison.groups.size() - groups.size()},
          {"groups", std::move(groups)}};
}

}  // namespace

void write_page(const Reports& reports, const Comparison* comparison, const std::string& path) {
  Json page = {{"reports", Json::array()},
               {"comparison", comparison != nullptr ? describe_comparison(*comparison) : Json()}};
  for (const auto& report : reports) page["reports"].push_back(describe_report(*report));
  // With no "<" in it, nothing in the data can end its script element.
  std::string data;
  for (const char c : dump(page)) {
    data += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  const size_t mark = kPage.find(kDataMark);
  OutputFile file(path);
  file << kPage.substr(0, mark) << data << kPage.substr(mark + kDataMark.size());
  file.finish();
}

}  // namespace softwarp::profile
