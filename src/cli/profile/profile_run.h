// One run of a program under the profiler. `profile`, `ncu` and `nsys` share this.
#pragma once

#include <memory>
#include <string>

#include "cli/launch.h"
#include "profile/report/report.h"
#include "profile/settings.h"

namespace softwarp::cli {

struct ProfileRun {
  ProfileRun(const Arguments& arguments, const profile::Settings& settings);

  // Where a report can be written before it goes to its place.
  [[nodiscard]] std::string draft() const { return run.folder() + "/report"; }

  ObservedRun run;
  std::unique_ptr<profile::Report> report;
};

// For a command that has no options of ours.
profile::Settings settings_from_variables();

// Throws if some process could not write all that it saw.
void require_complete(const profile::Report& report);

}  // namespace softwarp::cli
