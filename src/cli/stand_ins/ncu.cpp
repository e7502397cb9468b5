// `profile` behind the command line and the output of Nsight Compute.
#include <fmt/core.h>

#include <climits>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "cli/outputs.h"
#include "cli/profile/profile_run.h"
#include "cli/stand_ins/options.h"
#include "profile/nsight/capture.h"
#include "profile/nsight/results.h"
#include "profile/nsight/sections.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

namespace nsight = profile::nsight;
using enum ForeignOption::Value;
using enum ForeignOption::Support;
using profile::LaunchFilter;

constexpr std::string_view kEnding = ".ncu-rep";
constexpr std::string_view kBases = "function,demangled,mangled";
constexpr std::string_view kUseNames = "use --kernel-name, --launch-skip or --nvtx-include";
constexpr std::string_view kNoSource = "`softwarp profile --html FILE` shows each line";
constexpr std::string_view kNoSamples = "nothing is sampled over time";

constexpr ForeignOption kOptions[] = {
    {"--help", None, Honoured, "-h"},
    {"--version", None, Honoured, "-v"},
    {"--metrics"},
    {"--section"},
    {"--set"},
    {"--list-sets", None},
    {"--list-sections", None},
    {"--query-metrics", None, Honoured, "--list-metrics"},
    {"--kernel-name", Needed, Honoured, "-k"},
    {"--kernel-regex"},
    {"--kernel-name-base", Needed, Honoured, "--kernel-regex-base", kBases},
    {"--kernel-id"},
    {"--launch-count", Needed, Honoured, "-c"},
    {"--launch-skip", Needed, Honoured, "-s"},
    {"--launch-skip-before-match"},
    {"--profile-from-start"},
    {"--disable-profiler-start-stop", None},
    {"--nvtx", None},
    {"--nvtx-include"},
    {"--nvtx-exclude"},
    {"--devices"},
    {"--export", Needed, Honoured, "-o"},
    {"--force-overwrite", None, Honoured, "-f"},
    {"--import", Needed, Honoured, "-i"},
    {"--log-file"},
    {"--quiet", None},
    {"--csv", None},
    {.name = "--page", .choices = "details,raw"},
    {.name = "--print-units", .alias = "--units", .choices = "auto,base"},
    {"--print-fp", None, Honoured, "--fp"},
    {.name = "--print-metric-name", .choices = "label,name"},
    {.name = "--print-kernel-base", .choices = kBases},
    {.name = "--print-summary", .alias = "--summary", .choices = "none,per-kernel,per-gpu"},
    {"--apply-rules"},
    {"--check-exit-code"},
    // These tune a real GPU's tool, or ask for what is done anyway.
    {"--app-replay-buffer"},
    {"--app-replay-match"},
    {"--app-replay-mode"},
    {"--clock-control"},
    {"--config-file"},
    {"--details-all", None},
    {"--forward-signals", None},
    {.name = "--graph-profiling", .choices = "node"},
    {"--kill"},
    {.name = "--mode", .choices = "launch-and-attach"},
    {"--print-details"},
    {"--query-metrics-mode"},
    {.name = "--replay-mode", .choices = "kernel,application"},
    {"--target-processes"},
    {"--verbose", None},
    {"--cache-control", Needed, Ignored, {}, {}, "caches are modelled as empty at each launch"},
    {"--call-stack", None, Ignored, {}, {}, "no call stacks are kept"},
    {"--import-source", Needed, Ignored, {}, {}, kNoSource},
    {"--source-folders", Needed, Ignored, {}, {}, kNoSource},
    {"--pm-sampling-interval", Needed, Ignored, {}, {}, kNoSamples},
    {"--warp-sampling-interval", Needed, Ignored, "--sampling-interval", {}, kNoSamples},
    {"--print-source", Needed, Refused, {}, {}, kNoSource},
    {"--open-in-ui", None, Refused, {}, {}, "`softwarp profile --html FILE` writes a page"},
    {"--range-filter", Needed, Refused, {}, {}, kUseNames},
    {"--filter-mode", Needed, Refused, {}, {}, kUseNames},
    {"--rule", Needed, Refused, {}, {}, "the advice is Softwarp's own"},
    {"--section-folder", Needed, Refused, {}, {}, "name the metrics with --metrics"},
};

LaunchFilter::Base base_in(const Arguments& arguments, const char* option,
                           LaunchFilter::Base usual) {
  const std::vector<std::string> names = split(kBases, ',');
  const auto name = arguments.text(option);
  return name ? static_cast<LaunchFilter::Base>(std::ranges::find(names, *name) - names.begin())
              : usual;
}

// "::NAME:N" is the N-th launch of a kernel, counted from 1.
void take_kernel_id(const std::string& id, LaunchFilter& filter) {
  const size_t last = id.rfind(':');
  if (!id.starts_with("::") || last < 2 || (last == 2 && last + 1 != id.size())) {
    throw std::runtime_error(
        fmt::format("Softwarp's ncu takes only ::NAME:[NUMBER] for --kernel-id; {}", kUseNames));
  }
  filter.name = id.substr(2, last - 2);
  if (last + 1 == id.size()) return;
  const Arguments number{{{"the end of --kernel-id", {id.substr(last + 1)}}}};
  filter.skip = *number.integer("the end of --kernel-id", 1, LLONG_MAX) - 1;
  filter.count = 1;
}

LaunchFilter filter_of(const Arguments& arguments) {
  LaunchFilter filter{arguments.text("--kernel-name").value_or(""),
                      base_in(arguments, "--kernel-name-base", LaunchFilter::Base::Function)};
  if (const auto expression = arguments.text("--kernel-regex"))
    filter.name = "regex:" + *expression;
  filter.skip_before_match =
      arguments.integer("--launch-skip-before-match", 0, LLONG_MAX).value_or(0);
  filter.skip = arguments.integer("--launch-skip", 0, LLONG_MAX).value_or(0);
  filter.count = arguments.integer("--launch-count", 1, LLONG_MAX).value_or(LLONG_MAX);
  if (const auto id = arguments.text("--kernel-id")) take_kernel_id(*id, filter);
  filter.check();
  return filter;
}

nsight::Style style_of(const Arguments& arguments) {
  const bool is_csv = arguments.has("--csv");
  const bool prefers_base = is_csv && !arguments.has("--import");
  return {.is_csv = is_csv,
          .is_raw = arguments.text("--page") == "raw",
          .has_base_units =
              arguments.text("--print-units").value_or(prefers_base ? "base" : "auto") == "base",
          .has_decimals = arguments.has("--print-fp"),
          .has_names = arguments.text("--print-metric-name") == "name",
          .has_hints = is_on(arguments, "--apply-rules", true),
          .is_summary = arguments.text("--print-summary").value_or("none") != "none",
          .kernel_names = base_in(arguments, "--print-kernel-base", LaunchFilter::Base::Demangled)};
}

bool print_list(const Arguments& arguments) {
  if (arguments.has("--query-metrics")) {
    for (const std::string& name : nsight::metric_names())
      fmt::print("{:<80} {}\n", name, nsight::unit_of(name));
    fmt::print(
        "\nA .sum may be followed by .per_second, .per_cycle_elapsed or .per_cycle_active, "
        "and most have an .avg.\n");
  } else if (arguments.has("--list-sections")) {
    for (const nsight::Section& section : nsight::sections())
      fmt::print("{:<30} {}\n", section.id, section.title);
  } else if (arguments.has("--list-sets")) {
    for (const char* set : {"basic", "detailed", "full", "roofline"})
      fmt::print("{:<9} {}\n", set, join(nsight::choose_sections({}, {set}), ", "));
  } else {
    return false;
  }
  return true;
}

// Holds what is printed until the end if that is to go to a file.
class Log {
 public:
  Log(const Arguments& arguments, const Outputs& outputs)
      : outputs_(outputs), is_quiet_(arguments.has("--quiet")) {
    const std::string path = arguments.text("--log-file").value_or("stdout");
    if (path == "stderr") file_ = stderr;
    if (path != "stderr" && path != "stdout") file_ = open_memstream(&text_, &size_);
  }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { std::free(text_); }

  void say(std::string_view level, const std::string& text) const {
    if (!is_quiet_) fmt::print(file_, "=={}== {}\n", level, printable(text));
    std::fflush(file_);
  }
  [[nodiscard]] std::FILE* file() const { return file_; }
  void finish() const {
    std::fflush(file_);
    if (file_ == stdout || file_ == stderr) return;
    std::fclose(file_);
    outputs_.write("--log-file", [&] { return std::string(text_, size_); });
  }

 private:
  const Outputs& outputs_;
  bool is_quiet_;
  std::FILE* file_ = stdout;
  char* text_ = nullptr;
  size_t size_ = 0;
};

void choose_output(const Arguments& arguments, nsight::Results& results) {
  const std::vector<std::string> metrics = comma_list(arguments, "--metrics");
  const std::vector<std::string> ids = comma_list(arguments, "--section");
  std::vector<std::string> sets = arguments.all("--set");
  if (metrics.empty() && ids.empty() && sets.empty()) {
    if (arguments.has("--import")) return;
    sets = {"basic"};
  }
  results.metrics = nsight::expand_metrics(metrics);
  results.sections = nsight::choose_sections(ids, sets);
}

int import_results(const Arguments& arguments, const Log& log) {
  nsight::Results results = nsight::read_results(*arguments.text("--import"));
  choose_output(arguments, results);
  LaunchFilter filter = filter_of(arguments);
  std::erase_if(results.launches, [&](const nsight::Launch& launch) {
    return !filter.admits(results.results[launch.result].symbol);
  });
  if (arguments.has("--csv")) say("times, throughputs and hit rates are estimates");
  print(results, style_of(arguments), log.file());
  log.finish();
  return 0;
}

int profile_program(const Arguments& arguments, const Outputs& outputs, const Log& log) {
  nsight::Results chosen;
  choose_output(arguments, chosen);
  const nsight::Style style = style_of(arguments);
  const nsight::Capture capture{is_on(arguments, "--profile-from-start", true),
                                !arguments.has("--disable-profiler-start-stop"),
                                arguments.all("--nvtx-include"), arguments.all("--nvtx-exclude")};
  const std::vector<std::string> devices = comma_list(arguments, "--devices");
  // What the program can leave out runs compiled. It cannot count launches among those of a range.
  profile::Settings settings = settings_from_variables();
  settings.times_queueing = true;
  LaunchFilter afterwards = filter_of(arguments);
  if (capture.is_on_at_start && capture.include.empty() && capture.exclude.empty() &&
      devices.empty()) {
    std::swap(settings.filter, afterwards);
  } else if (afterwards.skip_before_match == 0) {
    settings.filter = {afterwards.name, afterwards.base};
  }

  log.say("PROF",
          fmt::format("Softwarp {} stands in for Nsight Compute. Counts are those of the PTX; "
                      "times, throughputs and hit rates are estimates.",
                      SOFTWARP_VERSION));
  const ProfileRun run(arguments, settings);
  profile::Report& report = *run.report;
  nsight::keep_captured(report, capture);
  std::erase_if(report.events, [&](const profile::TimedEvent& timed) {
    return !devices.empty() && std::ranges::count(devices, std::to_string(timed.event.device)) == 0;
  });
  nsight::Results results = nsight::collect(report, afterwards);
  results.metrics = chosen.metrics;
  results.sections = chosen.sections;

  const int status = run.run.end().exit_status;
  if (status != 0)
    log.say("ERROR", fmt::format("The application returned an error code ({}).", status));
  if (results.launches.empty()) log.say("WARNING", "No kernels were profiled.");
  if (!report.library_calls.empty())
    log.say("WARNING",
            "Library calls have no kernels here; `softwarp profile` estimates their time.");
  std::set<std::string> caveats;
  for (const nsight::Result& result : results.results) {
    const std::string name = profile::name_in(LaunchFilter::Base::Function, result.symbol);
    if (style.is_csv && !result.caveat.empty() && caveats.insert(name).second)
      log.say("WARNING", name + ": " + result.caveat);
  }
  outputs.write("--export", [&] { return as_json(results); });
  if (arguments.has("--export")) {
    log.say("PROF", "Report: " + std::filesystem::absolute(*arguments.text("--export")).string());
    log.say("PROF", "It is JSON, which `ncu --import` reads here; Nsight Compute cannot open it.");
  }
  if (!arguments.has("--export") || arguments.has("--page") || style.is_csv || style.is_summary)
    print(results, style, log.file());
  log.finish();
  require_complete(report);
  if (!is_on(arguments, "--check-exit-code", true)) return 0;
  throw Stopped{run.run.end()};
}

int run_ncu(const Arguments& words) {
  std::vector<std::string> line = words.operands;
  // The one pair of short options that people run together.
  const auto pair = std::ranges::find(line, "-fo");
  if (pair != line.end() && parse_foreign("ncu", kOptions, {line.begin(), pair}).operands.empty())
    line.insert(line.erase(pair), {"-f", "-o"});
  Arguments arguments = parse_foreign("ncu", kOptions, line);
  if (arguments.has("--help") || arguments.has("--version") || words.operands.empty()) {
    fmt::print("ncu of Softwarp {}, which runs `softwarp profile` in place of Nsight Compute\n",
               SOFTWARP_VERSION);
    if (!arguments.has("--version"))
      fmt::print("Usage: ncu [OPTIONS] PROGRAM [ARGUMENTS...]\n{}", list_foreign(kOptions));
    return 0;
  }
  if (print_list(arguments)) return 0;
  if (arguments.has("--import") != arguments.operands.empty())
    throw std::runtime_error("ncu needs either a program or --import FILE");
  if (arguments.has("--import") && arguments.has("--export"))
    throw std::runtime_error("Softwarp's ncu cannot --export what it has imported; copy the file");

  if (const auto name = arguments.text("--export")) {
    const std::string path =
        expand_file_macros(*name) + std::string(name->ends_with(kEnding) ? "" : kEnding);
    if (std::filesystem::exists(path) && !arguments.has("--force-overwrite"))
      throw std::runtime_error(fmt::format("{} exists; -f overwrites it", printable(path)));
    arguments.options["--export"] = {path};
  }
  Arguments files = arguments;
  files.options.erase("--log-file");
  if (const std::string log = arguments.text("--log-file").value_or("stdout");
      log != "stdout" && log != "stderr")
    files.options["--log-file"] = {expand_file_macros(log)};
  const Outputs outputs(files, {"--export", "--log-file"});
  const Log log(arguments, outputs);
  return arguments.has("--import") ? import_results(arguments, log)
                                   : profile_program(arguments, outputs, log);
}

}  // namespace

StandIn ncu_stand_in() { return {"ncu", run_ncu}; }
// Its name before CUDA 11.
StandIn old_ncu_stand_in() { return {"nv-nsight-cu-cli", run_ncu}; }

}  // namespace softwarp::cli
