// Makes a fatbin of images.
#pragma once

#include <string>
#include <vector>

#include "compiler/plan/plan.h"

namespace softwarp::compiler {

struct ImageFile {
  binary::ImageKind kind;
  arch::Target target;
  std::string path;
};

std::string pack_fatbin(const Build& build, const std::vector<ImageFile>& files);

}  // namespace softwarp::compiler
