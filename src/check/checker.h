// The observer behind `softwarp check`.
#pragma once

#include <string>

#include "device/observer.h"

namespace softwarp::check {

// It writes its findings to a journal in `folder`, and lives as long as the process.
device::Observer* make_checker(std::string folder);

// A debugger hears of each new entry in the journal, on the thread that has made it.
inline void (*finding_listener)(const std::string& entry) = nullptr;

}  // namespace softwarp::check
