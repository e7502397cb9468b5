// Chooses the observer that the environment asks for.
#include "api/entry/observers.h"

#include <cstdlib>

#include "check/checker.h"
#include "check/finding.h"
#include "profile/recorder.h"

namespace softwarp::api {

device::Observer* make_observer() {
  if (const char* folder = std::getenv(check::kJournalVariable)) {
    return check::make_checker(folder);
  }
  return profile::observer_from_environment();
}

}  // namespace softwarp::api
