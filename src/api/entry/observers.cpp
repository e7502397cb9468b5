// Chooses the observer that the environment asks for.
#include "api/entry/observers.h"

#include <cstdlib>

#include "check/checker.h"
#include "check/finding.h"
#include "debug/agent/agent.h"
#include "profile/recorder.h"

namespace softwarp::api {

device::Observer* make_observer() {
  device::supervisor = debug::agent_from_environment();
  if (device::supervisor != nullptr) check::finding_listener = debug::note_finding;
  if (const char* folder = std::getenv(check::kJournalVariable)) {
    return check::make_checker(folder);
  }
  return profile::observer_from_environment();
}

}  // namespace softwarp::api
