// The advisers' reports as JSON. docs/commands.md describes the fields.
#pragma once

#include <string>
#include <vector>

#include "cli/advice/coverage.h"
#include "cli/advice/diagnosis.h"
#include "cli/advice/inspection.h"

namespace softwarp::cli {

std::string to_json(const std::vector<Inspection>& files);
std::string to_json(const Coverage& coverage);
std::string to_json(const std::vector<Finding>& findings);

const char* kind_name(binary::ImageKind kind);
const char* severity_name(Severity severity);

}  // namespace softwarp::cli
