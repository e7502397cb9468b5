#include "check/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/report/consequences.h"
#include "check/report/source_lines.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

Finding nothing_checked(const Gathered& gathered) {
  constexpr size_t kMostListed = 200;
  Finding finding{.kind = Kind::NothingChecked};
  if (!gathered.kernels.empty()) {
    finding.message = "no kernel that ran matches --kernel";
    finding.fix = fmt::format(
        "Name one of them: {}.",
        shortened(join({gathered.kernels.begin(), gathered.kernels.end()}, ", "), kMostListed));
    return finding;
  }
  if (!gathered.skipped.empty()) {
    finding.message = "--only and --skip leave none of the kernels that ran";
    finding.fix = fmt::format(
        "Let one of them be watched: {}.",
        shortened(join({gathered.skipped.begin(), gathered.skipped.end()}, ", "), kMostListed));
    return finding;
  }
  const bool has_calls = gathered.processes != 0;
  finding.message = has_calls ? "the program ran no kernel"
                              : "the program made no CUDA call that reached the virtual GPU";
  finding.fix = has_calls ? "Look for a step that it skipped, or that failed."
                          : "Let it keep LD_PRELOAD, LD_LIBRARY_PATH and the SOFTWARP_ variables, "
                            "and ask `softwarp inspect` whether it can run.";
  finding.fix += " If no kernel is meant to run, give --ignore nothing-checked.";
  return finding;
}

void add_starts_of_statements(Finding& finding) {
  std::vector<Place> starts;
  for (const Place& place : finding.places) {
    std::vector<Frame> frames = own_frames(place);
    if (place.kernel.empty() || place.is_context || frames.empty()) continue;
    frames.resize(1);
    frames[0].line = start_of_asm_statement(frames[0]);
    const Place start{"the asm statement begins", place.kernel, place.ptx_line, frames, true};
    const auto is_same = [&](const Place& known) { return key_of(known) == key_of(start); };
    if (frames[0].line != 0 && std::ranges::none_of(starts, is_same)) starts.push_back(start);
  }
  finding.places.insert(std::ranges::find_if(finding.places, &Place::is_context), starts.begin(),
                        starts.end());
}

}  // namespace

Report make_report(const Gathered& gathered, const Filter& filter, int exit_status) {
  Report report{.processes = gathered.processes, .exit_status = exit_status};
  report.kernels = std::ranges::count_if(
      gathered.kernels, [&](const std::string& name) { return filter.admits_kernel(name); });
  report.skipped = gathered.skipped.size();
  report.operators = gathered.operators;
  const bool shows_cause = std::ranges::any_of(gathered.findings, [&](const Finding& finding) {
    return can_end_kernel(finding) && filter.admits(finding);
  });
  for (const Finding& finding : gathered.findings) {
    if (finding.is_explained && shows_cause) continue;
    if (filter.admits(finding)) {
      report.findings.push_back(finding);
    } else {
      ++report.hidden;
    }
  }
  fold_consequences(report.findings);
  std::ranges::for_each(report.findings, add_starts_of_statements);
  const bool has_only_other_work = gathered.kernels.empty() && gathered.skipped.empty() &&
                                   (gathered.operators != 0 || gathered.has_graph_copies);
  if (report.kernels == 0 && report.findings.empty() && !has_only_other_work) {
    const Finding finding = nothing_checked(gathered);
    if (filter.admits(finding)) report.findings.push_back(finding);
  }
  return report;
}

}  // namespace softwarp::check
