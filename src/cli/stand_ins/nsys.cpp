// `profile` behind the command line and the statistics of Nsight Systems.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "cli/outputs.h"
#include "cli/profile/profile_run.h"
#include "cli/stand_ins/options.h"
#include "profile/nsight/capture.h"
#include "profile/nsight/statistics.h"
#include "support/host/replace_file.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;
namespace nsight = profile::nsight;
using enum ForeignOption::Value;
using enum ForeignOption::Support;

constexpr std::string_view kEnding = ".nsys-rep";
constexpr std::string_view kNoStacks = "no call stacks are kept";
constexpr std::string_view kNoPages = "managed memory does not move, so it has no page faults";
constexpr std::string_view kNoCounters = "`ncu` gives each kernel's metrics";
constexpr std::string_view kWholeRun =
    "mark the part with cudaProfilerStart, and give -c cudaProfilerApi";

constexpr ForeignOption kProfileOptions[] = {
    {"--help", None, Honoured, "-h"},
    {"--stats"},
    {"--output", Needed, Honoured, "-o"},
    {"--force-overwrite", Needed, Honoured, "-f"},
    {"--trace", Needed, Honoured, "-t"},
    {"--capture-range", Needed, Honoured, "-c", "none,cudaProfilerApi,nvtx"},
    {"--nvtx-capture", Needed, Honoured, "-p"},
    {"--env-var", Needed, Honoured, "-e"},
    {"--sample", Needed, Honoured, "-s"},
    {.name = "--export", .choices = "none"},
    // These tune a real GPU's tool, or ask for what is done anyway.
    {"--capture-range-end"},
    {"--cuda-event-trace"},
    {"--cuda-flush-interval"},
    {"--cuda-graph-trace"},
    {"--cuda-trace-all-apis"},
    {"--flush-on-cudaprofilerstop"},
    {"--kill"},
    {"--mpi-impl"},
    {"--resolve-symbols"},
    {"--show-output", Needed, Honoured, "-w", "true"},
    {"--stop-on-exit", Needed, Honoured, "-x"},
    {"--stop-on-range-end"},
    {"--trace-fork-before-exec"},
    {"--wait"},
    {"--backtrace", Needed, Ignored, "-b", {}, kNoStacks},
    {"--cudabacktrace", Needed, Ignored, {}, {}, kNoStacks},
    {"--python-backtrace", Needed, Ignored, {}, {}, kNoStacks},
    {"--python-sampling", Needed, Ignored, {}, {}, kNoStacks},
    {"--cpuctxsw", Needed, Ignored, {}, {}, "the host's threads are not traced"},
    {"--osrt-threshold", Needed, Ignored, {}, {}, "the host's threads are not traced"},
    {"--pytorch", Needed, Ignored, {}, {}, "use torch.autograd.profiler.emit_nvtx"},
    {"--cuda-memory-usage", Needed, Ignored, {}, {}, "the use of memory is not traced"},
    {"--cuda-um-cpu-page-faults", Needed, Ignored, {}, {}, kNoPages},
    {"--cuda-um-gpu-page-faults", Needed, Ignored, {}, {}, kNoPages},
    {"--gpu-metrics-devices", Needed, Ignored, "--gpu-metrics-device", {}, kNoCounters},
    {"--gpu-metrics-frequency", Needed, Ignored, {}, {}, kNoCounters},
    {"--delay", Needed, Refused, "-y", {}, kWholeRun},
    {"--duration", Needed, Refused, "-d", {}, kWholeRun},
};

constexpr ForeignOption kStatsOptions[] = {
    {"--help", None, Honoured, "-h"},
    {"--help-reports", None},
    {"--report", Needed, Honoured, "-r"},
    {"--format", Needed, Honoured, "-f", "column,csv"},
    {"--output", Needed, Honoured, "-o"},
    {"--quiet", None, Honoured, "-q"},
    {"--force-overwrite"},
    {"--force-export"},
    {.name = "--timeunit", .choices = "nsec,nanoseconds"},
    {"--sqlite", Needed, Refused, {}, {}, "the report is JSON"},
};

std::string table_of(const nsight::Statistic& statistic,
                     const std::vector<nsight::TraceEvent>& events, bool is_csv) {
  const std::vector<nsight::Row> rows = statistic.rows(events, !is_csv);
  if (rows.size() == 1) return "";
  if (!is_csv) return nsight::in_columns(rows, statistic.text_columns);
  std::string text;
  for (const nsight::Row& row : rows) text += nsight::csv_line(row, false);
  return text;
}

std::vector<const nsight::Statistic*> default_statistics() {
  std::vector<const nsight::Statistic*> chosen;
  for (const nsight::Statistic& statistic : nsight::statistics()) {
    if (statistic.is_default) chosen.push_back(&statistic);
  }
  return chosen;
}

void print_statistics(const std::string& trace) {
  const std::vector<nsight::TraceEvent> events = nsight::read_trace(trace);
  const std::vector<const nsight::Statistic*> all = default_statistics();
  for (size_t i = 0; i < all.size(); ++i) {
    const std::string table = table_of(*all[i], events, false);
    fmt::print("[{}/{}] Executing '{}' stats report\n", i + 1, all.size(), all[i]->name);
    if (table.empty()) {
      fmt::print("SKIPPED: the run has no such data.\n");
    } else {
      fmt::print("\n{}\n{}{}", table, all[i]->caveat, all[i]->caveat.empty() ? "" : "\n\n");
    }
  }
}

std::string report_path(const Arguments& arguments) {
  std::string path;
  if (const auto name = arguments.text("--output")) {
    path = expand_file_macros(*name);
    if (!path.ends_with(kEnding) && !path.ends_with(".qdrep")) path += kEnding;
    if (fs::exists(path) && !is_on(arguments, "--force-overwrite", false))
      throw std::runtime_error(fmt::format("{} exists; `-f true` overwrites it", printable(path)));
  }
  for (int number = 1; path.empty() || (!arguments.has("--output") && fs::exists(path)); ++number)
    path = fmt::format("report{}{}", number, kEnding);
  return path;
}

nsight::Capture capture_of(const Arguments& arguments) {
  const std::string range = arguments.text("--capture-range").value_or("none");
  if (range != "nvtx") return {range == "none", range != "none"};
  const auto name = arguments.text("--nvtx-capture");
  if (!name) throw std::runtime_error("--capture-range nvtx needs --nvtx-capture RANGE[@DOMAIN]");
  const size_t at = name->find('@');
  const bool has_domain = at != std::string::npos && !name->ends_with("@*");
  return {.include = {(has_domain ? name->substr(at + 1) + "@" : "") + name->substr(0, at)}};
}

int run_profile(const std::vector<std::string>& words) {
  Arguments arguments = parse_foreign("nsys", kProfileOptions, words);
  if (arguments.has("--help")) {
    fmt::print("Usage: nsys profile [OPTIONS] PROGRAM [ARGUMENTS...]\n{}",
               list_foreign(kProfileOptions));
    return 0;
  }
  if (arguments.operands.empty()) throw std::runtime_error("nsys profile needs a program");
  std::vector<std::string> traced = comma_list(arguments, "--trace");
  if (traced.empty()) traced = {"cuda", "nvtx"};
  for (const std::string& api : traced) {
    if (api != "cuda" && api != "nvtx" && api != "none")
      say(fmt::format("nsys traces only cuda and nvtx, and leaves {} out", printable(api)));
  }
  if (arguments.text("--sample").value_or("none") != "none")
    say("nsys takes no samples of the CPU");
  for (const std::string& setting : comma_list(arguments, "--env-var")) {
    const size_t equals = setting.find('=');
    setenv(setting.substr(0, equals).c_str(), setting.substr(equals + 1).c_str(), 1);
  }
  const nsight::Capture capture = capture_of(arguments);
  const bool prints_statistics = is_on(arguments, "--stats", false);
  const std::string path = report_path(arguments);
  arguments.options["--output"] = {path};
  const Outputs outputs(arguments, {"--output"});

  profile::Settings settings = settings_from_variables();
  settings.times_queueing = arguments.text("--capture-range").value_or("none") != "none";
  const ProfileRun run(arguments, settings);
  profile::Report& report = *run.report;
  nsight::keep_captured(report, capture);
  std::erase_if(report.events, [&](const profile::TimedEvent& timed) {
    const bool is_nvtx = timed.track().kind == profile::Track::Kind::Annotations;
    return std::ranges::count(traced, is_nvtx ? "nvtx" : "cuda") == 0;
  });
  outputs.write("--output", run.draft(), [&] { profile::write_trace(report, run.draft()); });
  fmt::print("Softwarp {} stands in for Nsight Systems, as the {}.\n", SOFTWARP_VERSION,
             printable(report.gpu.product));
  if (prints_statistics) print_statistics(run.draft());
  fmt::print(
      "The report is a trace for Perfetto and for `nsys stats`; Nsight Systems cannot open it.\n"
      "Generated:\n    {}\n",
      printable(fs::absolute(path).string()));
  std::fflush(stdout);
  require_complete(report);
  throw Stopped{run.run.end()};
}

int run_stats(const std::vector<std::string>& words) {
  // Its options may follow the file.
  Arguments arguments = parse_foreign("nsys", kStatsOptions, words);
  if (arguments.operands.size() > 1) {
    std::vector<std::string> reordered = words;
    const auto file = reordered.end() - std::ssize(arguments.operands);
    std::rotate(file, file + 1, reordered.end());
    arguments = parse_foreign("nsys", kStatsOptions, reordered);
  }
  if (arguments.has("--help") || arguments.has("--help-reports")) {
    fmt::print("Usage: nsys stats [OPTIONS] FILE{}\n{}Reports:\n", kEnding,
               list_foreign(kStatsOptions));
    for (const nsight::Statistic& one : nsight::statistics())
      fmt::print("  {:<22} {}\n", one.name, one.title);
    return 0;
  }
  if (arguments.operands.size() != 1) throw std::runtime_error("nsys stats needs one report");
  std::vector<const nsight::Statistic*> chosen;
  for (const std::string& name : comma_list(arguments, "--report"))
    chosen.push_back(&nsight::find_statistic(name));
  if (chosen.empty()) chosen = default_statistics();
  const std::vector<nsight::TraceEvent> events = nsight::read_trace(arguments.operands[0]);

  std::string stem = arguments.text("--output").value_or("-");
  if (stem == ".") stem = fs::path(arguments.operands[0]).replace_extension();
  const bool is_csv = arguments.text("--format").value_or(stem == "-" ? "column" : "csv") == "csv";
  for (const nsight::Statistic* statistic : chosen) {
    const std::string table = table_of(*statistic, events, is_csv);
    if (table.empty()) {
      say(fmt::format("the run has no data for {}", statistic->name));
    } else if (stem != "-") {
      const std::string path =
          fmt::format("{}_{}.{}", stem, statistic->name, is_csv ? "csv" : "txt");
      if (fs::exists(path) && !is_on(arguments, "--force-overwrite", false))
        throw std::runtime_error(
            fmt::format("{} exists; --force-overwrite true overwrites it", printable(path)));
      host::replace_file(path, table);
    } else if (is_csv || arguments.has("--quiet")) {
      fmt::print("{}\n", table);
    } else {
      fmt::print("\n ** {} ({}):\n\n{}\n", statistic->title, statistic->name, table);
    }
    std::fflush(stdout);
    if (!table.empty() && !statistic->caveat.empty())
      say(fmt::format("{}: {}", statistic->name, statistic->caveat));
  }
  return 0;
}

int run_nsys(const Arguments& words) {
  const std::string command = words.operands.empty() ? "--help" : words.operands[0];
  const std::vector<std::string> rest(words.operands.begin() + (words.operands.empty() ? 0 : 1),
                                      words.operands.end());
  if (command == "profile") return run_profile(rest);
  if (command == "stats") return run_stats(rest);
  if (command == "nvprof") {
    std::vector<std::string> with_statistics = rest;
    with_statistics.insert(with_statistics.begin(), "--stats=true");
    return run_profile(with_statistics);
  }
  const bool wants_version = command == "--version" || command == "-v";
  if (!wants_version && command != "--help" && command != "-h") {
    throw std::runtime_error(fmt::format(
        "Softwarp's nsys has no command {}; it has profile, nvprof and stats", printable(command)));
  }
  fmt::print("nsys of Softwarp {}, which runs `softwarp profile` in place of Nsight Systems\n",
             SOFTWARP_VERSION);
  if (!wants_version) fmt::print("Usage: nsys profile|nvprof|stats [--help] ...\n");
  return 0;
}

}  // namespace

StandIn nsys_stand_in() { return {"nsys", run_nsys}; }

}  // namespace softwarp::cli
