#pragma once

#include <string>

namespace softwarp {

// What this thread last gave to say or say_once, so that an observer can tell why a call failed.
std::string& last_said();

}  // namespace softwarp
