// `check` behind the command line and the output of NVIDIA's compute-sanitizer.
#include <fmt/core.h>

#include <climits>
#include <cstdio>
#include <stdexcept>

#include "check/report/formats.h"
#include "check/settings.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "cli/stand_ins/options.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

using check::Kind;
using enum ForeignOption::Value;
using enum ForeignOption::Support;

constexpr const char* kName = "compute-sanitizer";
constexpr int kNoCudaCall = 255;

constexpr std::string_view kNoRecords = "use --log-file, or `softwarp check --json FILE`";
constexpr std::string_view kNoRanges = "kernels are checked in all ranges";
constexpr std::string_view kNoUnused = "memory that is never written is not reported";

constexpr ForeignOption kOptions[] = {
    {"--help", None, Honoured, "-h"},
    {"--version", None, Honoured, "-v"},
    {.name = "--tool", .choices = "memcheck,racecheck,initcheck,synccheck"},
    {.name = "--leak-check", .choices = "full,no"},
    {.name = "--report-api-errors", .choices = "all,extended,explicit,no"},
    {"--error-exitcode"},
    {"--check-exit-code"},
    {"--require-cuda-init"},
    {"--kernel-name", Needed, Honoured, "--kernel-regex"},
    {"--kernel-name-exclude", Needed, Honoured, "--kernel-regex-exclude"},
    {"--launch-count", Needed, Honoured, "-c"},
    {"--launch-skip", Needed, Honoured, "-s"},
    {"--log-file"},
    {"--prefix"},
    {"--print-limit"},
    {"--quiet", None, Honoured, "-q"},
    {"--suppressions"},
    // These tune a real GPU's tool, or turn on what `check` always does.
    {"--backtrace-short"},
    {"--check-api-memory-access"},
    {"--check-bulk-copy"},
    {"--check-cache-control", None},
    {"--check-device-heap"},
    {"--check-tensor-ops"},
    {"--check-warpgroup-mma"},
    {"--demangle"},
    {"--destroy-on-device-error"},
    {"--force-blocking-launches", None},
    {"--force-synchronization-limit"},
    {"--ignore-getprocaddress-notfound", None},
    {"--initcheck-address-space"},
    {"--initcheck-track-filtered-global-memory"},
    {"--injection-path"},
    {"--kill", None},
    {"--language"},
    {"--launch-timeout"},
    {"--max-connections"},
    {"--missing-barrier-init-is-fatal"},
    {.name = "--mode", .choices = "launch-and-attach"},
    {"--num-callers-device"},
    {"--num-callers-host"},
    {"--num-cuda-barriers"},
    {"--nvtx"},
    {"--padding"},
    {"--port"},
    {"--print-level"},
    {"--print-session-details", None},
    {"--racecheck-continue-on-deadlock"},
    {"--racecheck-deadlock-timeout"},
    {"--racecheck-detect-level"},
    {"--racecheck-fence-proxy-async"},
    {"--racecheck-memcpy-async"},
    {"--racecheck-num-workers"},
    {"--racecheck-report"},
    {"--racecheck-trace-sync"},
    {"--report-device-side-allocation-failure"},
    {"--show-backtrace"},
    {"--strip-paths"},
    {"--support-32bit", None},
    {"--target-processes"},
    {"--track-stream-ordered-races"},
    {"--coredump-behavior", Needed, Ignored, {}, {}, "there are no core dumps"},
    {"--coredump-name", Needed, Ignored, {}, {}, "there are no core dumps"},
    {"--generate-coredump", None, Ignored, {}, {}, "there are no core dumps"},
    {"--detect-missing-module-unload", None, Ignored, {}, {}, "modules are no leaks"},
    {"--dump-kernel-launches", None, Ignored, {}, {}, "`softwarp profile` lists launches"},
    {"--nvtx-include", Needed, Ignored, {}, {}, kNoRanges},
    {"--nvtx-exclude", Needed, Ignored, {}, {}, kNoRanges},
    {"--racecheck-filter-cluster-id", Needed, Ignored, {}, {}, "all clusters are checked"},
    {"--target-processes-filter", Needed, Ignored, {}, {}, "all processes are checked"},
    {"--track-unused-memory", None, Ignored, {}, {}, kNoUnused},
    {"--unused-memory-threshold", Needed, Ignored, {}, {}, kNoUnused},
    {"--preload-library", Needed, Refused, {}, {}, "set LD_PRELOAD"},
    {"--read", Needed, Refused, {}, {}, kNoRecords},
    {"--save", Needed, Refused, {}, {}, kNoRecords},
    {"--xml", None, Refused, {}, {}, kNoRecords},
};

std::vector<Kind> kinds_of(const std::string& tool, const Arguments& arguments) {
  if (tool == "racecheck") return {Kind::Race};
  if (tool == "initcheck") return {Kind::Uninitialized};
  if (tool == "synccheck") return {Kind::BarrierDivergence, Kind::BadWarpMask, Kind::Deadlock};
  std::vector kinds{Kind::OutOfBounds, Kind::UseAfterFree, Kind::Misaligned, Kind::HostAccess};
  // Its other values are all and explicit.
  if (arguments.text("--report-api-errors") != "no") kinds.push_back(Kind::ApiError);
  if (arguments.text("--leak-check") == "full") kinds.push_back(Kind::Leak);
  return kinds;
}

check::Filter filter_of(const std::string& tool, const Arguments& arguments) {
  check::Filter filter{kinds_of(tool, arguments), {Kind::NothingChecked}};
  for (const std::string& path : arguments.all("--suppressions")) {
    if (trimmed(read_text_file(path, check::kMostSuppressionsMiB)).starts_with('<')) {
      throw std::runtime_error(path +
                               " is XML; Softwarp's suppressions are lines such as race:my_kernel");
    }
    filter.suppress(path);
  }
  return filter;
}

std::string as_expression(std::string_view literal) {
  std::string expression;
  for (const char c : literal) {
    if (contains("\\^$.|?*+()[{", {&c, 1})) expression += '\\';
    expression += c;
  }
  return expression;
}

// "kne=NAME,kns=PART" or "regex=EXPRESSION", all about a kernel's symbol.
std::vector<std::string> expressions_in(const Arguments& arguments, const std::string& option) {
  std::vector<std::string> expressions;
  for (const std::string& list : arguments.all(option)) {
    for (const std::string& pair :
         list.starts_with("regex=") ? std::vector{list} : split(list, ',')) {
      const std::string key = pair.substr(0, pair.find('=') + 1);
      const std::string value = pair.substr(key.size());
      if (key == "regex=") {
        expressions.push_back(value);
      } else if (key == "kne=" || key == "kernel_name=") {
        expressions.push_back("^" + as_expression(value) + "$");
      } else if (key == "kns=" || key == "kernel_substring=") {
        expressions.push_back(as_expression(value));
      } else {
        throw std::runtime_error(fmt::format(
            "{} takes kne=NAME, kns=PART or regex=EXPRESSION, not '{}'", option, printable(pair)));
      }
      if (!check::is_expression(expressions.back()))
        throw std::runtime_error(fmt::format("'{}' is no regular expression", printable(value)));
    }
  }
  return expressions;
}

check::Settings settings_of(const Arguments& arguments) {
  check::Settings settings;
  settings.only_symbols = expressions_in(arguments, "--kernel-name");
  settings.skip_symbols = expressions_in(arguments, "--kernel-name-exclude");
  settings.first_launch = arguments.integer("--launch-skip", 0, LLONG_MAX).value_or(0);
  settings.launches = arguments.integer("--launch-count", 0, LLONG_MAX).value_or(0);
  return settings;
}

int run_sanitizer(const Arguments& words) {
  Arguments arguments = parse_foreign(kName, kOptions, words.operands);
  if (arguments.has("--help") || arguments.has("--version") || words.operands.empty()) {
    fmt::print("Compute Sanitizer of Softwarp {}, which runs `softwarp check`\n", SOFTWARP_VERSION);
    if (arguments.has("--version")) return 0;
    fmt::print("Usage: {} [OPTIONS] PROGRAM [ARGUMENTS...]\n{}", kName, list_foreign(kOptions));
    return 0;
  }
  if (arguments.operands.empty()) throw std::runtime_error("compute-sanitizer needs a program");
  check::SanitizerStyle style{.tool = arguments.text("--tool").value_or("memcheck"),
                              .prefix = arguments.text("--prefix").value_or("========="),
                              .counts_leaks = arguments.text("--leak-check") == "full",
                              .is_quiet = arguments.has("--quiet"),
                              .minds_exit_status = is_on(arguments, "--check-exit-code", true),
                              .needs_cuda = is_on(arguments, "--require-cuda-init", true)};
  style.most_printed = arguments.integer("--print-limit", 0, INT_MAX).value_or(100);
  const check::Filter filter = filter_of(style.tool, arguments);
  const check::Settings settings = settings_of(arguments);
  const auto status = arguments.integer("--error-exitcode", 0, 255).value_or(0);
  if (const auto log = arguments.text("--log-file"))
    arguments.options["--log-file"] = {expand_file_macros(*log)};
  const Outputs outputs(arguments, {"--log-file"});

  const std::string banner = style.is_quiet ? "" : style.prefix + " COMPUTE-SANITIZER\n";
  if (!arguments.has("--log-file")) std::fputs(banner.c_str(), stdout);
  std::fflush(stdout);
  const ObservedRun run(arguments, check::kJournalVariable, settings.environment(),
                        check::kPreload);
  const check::Gathered gathered = check::gather(run.folder());
  const check::Report report = check::make_report(gathered, filter, run.end().exit_status);
  const std::string text = as_sanitizer_text(report, style);
  if (!arguments.has("--log-file")) std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  outputs.write("--log-file", [&] { return banner + text; });
  if (gathered.is_incomplete) {
    throw std::runtime_error("the report is incomplete: make room in TMPDIR, and check again");
  }
  if (report.processes == 0 && style.needs_cuda) return kNoCudaCall;
  if (report.findings.empty() || status == 0) throw Stopped{run.end()};
  return static_cast<int>(status);
}

}  // namespace

StandIn compute_sanitizer_stand_in() { return {kName, run_sanitizer}; }

}  // namespace softwarp::cli
