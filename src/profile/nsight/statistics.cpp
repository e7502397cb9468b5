#include "profile/nsight/statistics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "profile/report/json.h"
#include "support/file.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile::nsight {
namespace {

using Events = std::vector<TraceEvent>;

constexpr size_t kLongestText = 100;

// "copy host to device" is "[CUDA memcpy Host-to-Device]".
std::string operation_name(const std::string& name) {
  const Row words = split(name, ' ');
  if (words.size() != 4) return "[CUDA memset]";
  const auto side = [](const std::string& word) { return word == "host" ? "Host" : "Device"; };
  return fmt::format("[CUDA memcpy {}-to-{}]", side(words[1]), side(words[3]));
}

TraceEvent event_of(const Json& json) {
  const Json args = json.value("args", Json::object());
  TraceEvent event{json.at("cat"),
                   json.at("name"),
                   1000 * json.at("ts").get<double>(),
                   std::round(args.value("estimated_gpu_ns", 1000 * json.at("dur").get<double>())),
                   args.value("bytes", 0.0),
                   std::to_string(args.value("device", 0)),
                   std::to_string(args.value("stream", uint64_t{0}))};
  if (event.category == "copy" || event.category == "fill") {
    event.category = "memory";
    event.name = operation_name(event.name);
  }
  if (event.category == "library") event.category = "kernel";
  if (!args.contains("symbol")) return event;
  event.name = kernel_name(args.at("symbol"));
  for (const char* size : {"grid", "block"}) {
    for (size_t axis = 0; axis < 3; ++axis) event.launch.push_back(args.at(size).at(axis).dump());
  }
  event.launch.push_back(args.at("registers").dump());
  for (const char* part : {"static_shared", "dynamic_shared"})
    event.launch.push_back(fmt::format("{:.3f}", args.at(part).get<double>() / 1e6));
  return event;
}

std::string number(double value, int decimals, bool is_grouped) {
  return is_grouped ? grouped(value, decimals) : fmt::format("{:.{}f}", value, decimals);
}

struct Series {
  Row key;
  std::vector<double> values;
  double total = 0;
};

// The largest total first. An event with no key is left out.
std::vector<Series> series_of(const Events& events, double TraceEvent::* measure, double scale,
                              Row (*key_of)(const TraceEvent&)) {
  std::map<Row, std::vector<double>> values;
  for (const TraceEvent& event : events) {
    if (Row key = key_of(event); !key.empty())
      values[std::move(key)].push_back(event.*measure * scale);
  }
  std::vector<Series> all;
  for (auto& [key, list] : values) {
    std::ranges::sort(list);
    all.push_back({key, list, std::accumulate(list.begin(), list.end(), 0.0)});
  }
  std::ranges::sort(all, std::greater(),
                    [](const Series& one) { return std::tie(one.total, one.key); });
  return all;
}

// The total, the count, the mean, the median, the ends, the deviation and the key.
Row describe(const Series& series, int whole_decimals, int decimals, bool is_grouped) {
  const std::vector<double>& values = series.values;
  const size_t count = values.size();
  const double mean = series.total / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  Row row{number(series.total, whole_decimals, is_grouped),
          number(count, 0, is_grouped),
          number(mean, decimals, is_grouped),
          number((values[(count - 1) / 2] + values[count / 2]) / 2, decimals, is_grouped),
          number(values.front(), whole_decimals, is_grouped),
          number(values.back(), whole_decimals, is_grouped),
          number(std::sqrt(squares / std::max<size_t>(count - 1, 1)), decimals, is_grouped)};
  row.insert(row.end(), series.key.begin(), series.key.end());
  return row;
}

std::vector<Row> times(const Events& events, bool is_grouped, const char* count, const Row& keys,
                       Row (*key_of)(const TraceEvent&)) {
  std::vector<Row> rows{{"Time (%)", "Total Time (ns)", count, "Avg (ns)", "Med (ns)", "Min (ns)",
                         "Max (ns)", "StdDev (ns)"}};
  rows[0].insert(rows[0].end(), keys.begin(), keys.end());
  const std::vector<Series> all = series_of(events, &TraceEvent::duration, 1, key_of);
  double total = 0;
  for (const Series& series : all) total += series.total;
  for (const Series& series : all) {
    Row& row = rows.emplace_back(describe(series, 0, 1, is_grouped));
    row.insert(row.begin(), fmt::format("{:.1f}", 100 * series.total / std::max(total, 1.0)));
  }
  return rows;
}

Row name_if(const TraceEvent& event, std::string_view category) {
  return event.category == category ? Row{event.name} : Row{};
}
Row operation_of(const TraceEvent& event) { return name_if(event, "memory"); }

std::vector<Row> ranges(const Events& events, bool is_grouped) {
  return times(events, is_grouped, "Instances", {"Style", "Range"}, [](const TraceEvent& event) {
    return event.category == "nvtx" ? Row{"Range", event.name} : Row{};
  });
}

std::vector<Row> calls(const Events& events, bool is_grouped) {
  return times(events, is_grouped, "Num Calls", {"Name"},
               [](const TraceEvent& event) { return name_if(event, "api"); });
}

std::vector<Row> kernels(const Events& events, bool is_grouped) {
  return times(events, is_grouped, "Instances", {"Name"},
               [](const TraceEvent& event) { return name_if(event, "kernel"); });
}

std::vector<Row> all_work(const Events& events, bool is_grouped) {
  return times(events, is_grouped, "Instances", {"Category", "Operation"},
               [](const TraceEvent& event) {
                 if (event.category == "kernel") return Row{"CUDA_KERNEL", event.name};
                 return event.category == "memory" ? Row{"MEMORY_OPER", event.name} : Row{};
               });
}

std::vector<Row> memory_times(const Events& events, bool is_grouped) {
  return times(events, is_grouped, "Count", {"Operation"}, operation_of);
}

std::vector<Row> memory_sizes(const Events& events, bool is_grouped) {
  std::vector<Row> rows{{"Total (MB)", "Count", "Avg (MB)", "Med (MB)", "Min (MB)", "Max (MB)",
                         "StdDev (MB)", "Operation"}};
  for (const Series& series : series_of(events, &TraceEvent::bytes, 1e-6, operation_of))
    rows.push_back(describe(series, 3, 3, is_grouped));
  return rows;
}

std::vector<Row> work_trace(const Events& events, bool is_grouped) {
  std::vector<Row> rows{{"Start (ns)", "Duration (ns)", "GrdX", "GrdY", "GrdZ", "BlkX", "BlkY",
                         "BlkZ", "Reg/Trd", "StcSMem (MB)", "DymSMem (MB)", "Bytes (MB)", "Device",
                         "Strm", "Name"}};
  for (const TraceEvent& event : events) {
    if (event.category != "kernel" && event.category != "memory") continue;
    Row& row = rows.emplace_back(
        Row{number(event.start, 0, is_grouped), number(event.duration, 0, is_grouped)});
    row.insert(row.end(), event.launch.begin(), event.launch.end());
    row.resize(rows[0].size() - 4);
    row.insert(row.end(),
               {event.category == "memory" ? number(event.bytes / 1e6, 3, is_grouped) : "",
                event.device, event.stream, event.name});
  }
  return rows;
}

}  // namespace

std::vector<TraceEvent> read_trace(const std::string& path) {
  Events events;
  const auto take = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (parsed.value("ph", "") == "X") events.push_back(event_of(parsed));
    return false;
  };
  try {
    if (Json::parse(read_file(path), take).contains("traceEvents")) return events;
  } catch (const Json::exception&) {  // the same is said of any other file
  }
  throw std::runtime_error(
      fmt::format("Softwarp's nsys did not write {}, and cannot read Nsight Systems' own reports",
                  printable(path)));
}

const std::vector<Statistic>& statistics() {
  constexpr std::string_view kOnCpu = "These times are those of the CPU that Softwarp ran on.";
  constexpr std::string_view kEstimated = "These times are Softwarp's estimates for the GPU.";
  static const std::vector<Statistic> all = {
      {"nvtx_sum", "nvtxsum", "NVTX Range Summary", kOnCpu, ranges, 2},
      {"cuda_api_sum", "cudaapisum", "CUDA API Summary", kOnCpu, calls},
      {"cuda_gpu_kern_sum", "gpukernsum", "CUDA GPU Kernel Summary", kEstimated, kernels},
      {"cuda_gpu_mem_time_sum", "gpumemtimesum", "CUDA GPU MemOps Summary (by Time)", kEstimated,
       memory_times},
      {"cuda_gpu_mem_size_sum", "gpumemsizesum", "CUDA GPU MemOps Summary (by Size)", "",
       memory_sizes},
      {"cuda_gpu_sum", "gpusum", "CUDA GPU Summary (Kernels/MemOps)", kEstimated, all_work, 2,
       false},
      {"cuda_gpu_trace", "gputrace", "CUDA GPU Trace",
       "Starts are on the CPU's clock. Durations are Softwarp's estimates for the GPU.", work_trace,
       1, false}};
  return all;
}

const Statistic& find_statistic(std::string_view name) {
  Row names;
  for (const Statistic& statistic : statistics()) {
    if (statistic.name == name || statistic.old_name == name) return statistic;
    names.emplace_back(statistic.name);
  }
  throw std::runtime_error(fmt::format("Softwarp's nsys has no report {}; it has {}",
                                       printable(name), join(names, ", ")));
}

std::string in_columns(std::vector<Row> rows, size_t text_columns) {
  for (Row& row : rows) row.back() = printable(shortened(row.back(), kLongestText));
  const std::vector<size_t> widths = column_widths(rows);
  Row rule;
  for (const size_t width : widths) rule.emplace_back(width, '-');
  rows.insert(rows.begin() + 1, rule);
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const char* const format = &row == rows.data()              ? "{}{:^{}}"
                                 : i + text_columns >= row.size() ? "{}{:<{}}"
                                                                  : "{}{:>{}}";
      text += fmt::format(fmt::runtime(format), i == 0 ? " " : "  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace softwarp::profile::nsight
