#pragma once

#include "device/base/process.h"

namespace softwarp::api {

// Adds a line to the log that cuLogs* read and CUDA_LOG_FILE receives.
void log_failure(const device::ApiCall& call, int error) noexcept;

}  // namespace softwarp::api
