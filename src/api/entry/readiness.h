// For an entry point that needs no initialisation to begin, and does to go on.
#pragma once

namespace softwarp::api {

// Fails as the current call would have if it were not "anytime".
void require_ready();

}  // namespace softwarp::api
