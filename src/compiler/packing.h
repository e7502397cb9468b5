// Makes the images of a fatbin, and the fatbin.
#pragma once

#include <string>
#include <vector>

#include "compiler/plan.h"

namespace softwarp::compiler {

// The cubin with sections that hold the PTX it was made from. A GPU's driver ignores them.
std::string with_kept_ptx(std::string cubin, const Words& modules);

// A cubin without machine code, for a target that ptxas cannot make.
std::string empty_cubin(arch::Target target);

struct ImageFile {
  binary::ImageKind kind;
  arch::Target target;
  std::string path;
};

std::string pack_fatbin(const Build& build, const std::vector<ImageFile>& files);

}  // namespace softwarp::compiler
