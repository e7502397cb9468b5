// Whether a GPU runs a program, by the driver's rules.
#pragma once

#include "cli/advice/inspection.h"
#include "cli/advice/obstacles.h"

namespace softwarp::cli {

using Module = std::vector<binary::Image>;

struct Program {
  std::vector<Module> plain;
  std::vector<Module> linked;  // results of a device link: cubins alone
  std::vector<Module> inputs;  // of that link, on which the driver falls back
};

// Leaves out the fatbin without kernels that nvcc adds to every executable.
Program sort_units(const std::vector<binary::Unit>& units);

Verdict judge(const Program& program, const arch::Architecture& gpu,
              const std::optional<arch::Driver>& driver, CodeExaminer& examiner);

}  // namespace softwarp::cli
