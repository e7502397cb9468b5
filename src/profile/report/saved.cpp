#include "profile/report/saved.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "profile/model/metrics.h"
#include "profile/report/json.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::profile {
namespace {

constexpr size_t kMostMiB = 4096;

constexpr std::string_view kKept[] = {kDuration,
                                      "softwarp__ptx_inst_executed.sum",
                                      "softwarp__ptx_thread_inst_executed.sum",
                                      "smsp__sass_branch_targets_threads_divergent.sum",
                                      "memory_l2_theoretical_sectors_global",
                                      "memory_l2_theoretical_sectors_global_ideal",
                                      "memory_l2_theoretical_sectors_local",
                                      "memory_l1_wavefronts_shared",
                                      "memory_l1_wavefronts_shared_ideal",
                                      "l1tex__m_xbar2l1tex_read_bytes_mem_global_op_tma_ld.sum",
                                      "l1tex__m_l1tex2xbar_write_bytes_mem_global_op_tma_st.sum",
                                      "dram__bytes_read.sum",
                                      "dram__bytes_write.sum",
                                      "launch__registers_per_thread",
                                      "sm__maximum_warps_per_active_cycle_pct"};

Configuration configuration_of(const Json& launch) {
  const Json& metrics = launch.at("metrics");
  using Size = std::array<uint32_t, 3>;
  // The first version of the format gives only the products for an abridged launch.
  return {launch.value("grid", Size{metrics.value("launch__grid_size", 1U), 1, 1}),
          launch.value("block", Size{metrics.value("launch__block_size", 1U), 1, 1}),
          metrics.value("launch__shared_mem_per_block_dynamic", 0U)};
}

// Takes the launches one by one as they are parsed, so that none of them is kept as JSON.
class Reader {
 public:
  bool operator()(int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (event == key && depth == 1) is_in_others_ = parsed == "other_gpus";
    const int level = is_in_others_ && depth >= 2 ? depth - 2 : depth;
    if (event == object_start && level == 0) open_.emplace_back();
    if (event == key && level == 1) is_in_launches_ = parsed == "launches";
    if (event == key && level == 3 && is_in_launches_)
      return parsed != "lines" && parsed != "accesses";
    if (event != object_end) return true;
    if (level == 2 && is_in_launches_ && !open_.empty()) {
      add_launch(parsed);
      return false;
    }
    if (level == 0) finish_report(parsed, depth == 0);
    return true;
  }

  std::vector<SavedReport> reports;

 private:
  struct Launch {
    SavedLaunches* group;
    std::array<double, std::size(kKept)> values;
  };
  struct Open {
    SavedReport report;
    std::unordered_map<uint64_t, Launch> launches;  // by id, but for repeats
  };

  static void describe(const Json& launch, SavedLaunches& group) {
    group.has_failed |= launch.value("failed", false);
    if (const Json sample = launch.value("sample", Json()); !sample.is_null()) {
      group.is_sampled = true;
      group.error = std::max(group.error, sample.at("error").get<double>());
    }
    const double ns = launch.at("metrics").value(kDuration, 0.0);
    if (!launch.contains("model") || ns <= group.longest_ns) return;
    group.longest_ns = ns;
    group.bound = launch.at("model").at("bound_by");
    group.advice.clear();
    for (const Json& advice : launch.at("advice")) {
      const std::string kind = advice.at("kind");
      if (std::ranges::count(group.advice, kind) == 0) group.advice.push_back(kind);
    }
  }

  void add_launch(const Json& json) {
    Open& open = open_.back();
    const uint64_t id = json.value("same_as", json.at("id").get<uint64_t>());
    const auto [entry, is_new] = open.launches.try_emplace(id);
    Launch& launch = entry->second;
    if (is_new) {
      SavedKernel& kernel = open.report.kernels[json.at("kernel")];
      launch.group = &kernel.configurations[configuration_of(json).text()];
      for (size_t i = 0; i < std::size(kKept); ++i)
        launch.values[i] = json.at("metrics").value(kKept[i], 0.0);
      describe(json, *launch.group);
    }
    ++launch.group->launches;
    for (size_t i = 0; i < std::size(kKept); ++i)
      launch.group->sums[std::string(kKept[i])] += launch.values[i];
  }

  void finish_report(const Json& json, bool is_first) {
    SavedReport report = std::move(open_.back().report);
    open_.pop_back();
    report.command = json.value("command", "");
    report.gpu_id = json.at("gpu").value("id", "");
    report.product = json.at("gpu").at("product");
    report.sample = sample_mode_named(json.value("sample", "never"));
    report.refused_launches = json.value("refused_launches", uint64_t{0});
    for (const Json& kernel : json.at("kernels")) {
      Sums& sums = report.kernels[kernel.at("kernel")].sums;
      for (const auto& [name, value] : kernel.at("metrics").items())
        sums[name] += value.get<double>();
    }
    for (const Json& calls : json.value("library_calls", Json::array())) {
      report.kernels[calls.at("function")].sums[std::string(kDuration)] +=
          calls.at("estimated_ns").get<double>();
    }
    reports.insert(is_first ? reports.begin() : reports.end(), std::move(report));
  }

  std::deque<Open> open_;
  bool is_in_others_ = false;
  bool is_in_launches_ = false;
};

}  // namespace

std::vector<SavedReport> read_reports(const std::string& path) {
  const auto refusal = [&](std::string_view why) {
    return std::runtime_error(
        fmt::format("{} is not a report of `softwarp profile --json`: {}", printable(path), why));
  };
  Reader reader;
  try {
    std::ignore = Json::parse(read_text_file(path, kMostMiB), std::ref(reader));
  } catch (const Json::exception& error) {
    throw refusal(printable(error.what()));
  }
  if (reader.reports.empty()) throw refusal("it holds no JSON object");
  for (SavedReport& report : reader.reports) report.path = path;
  return std::move(reader.reports);
}

}  // namespace softwarp::profile
