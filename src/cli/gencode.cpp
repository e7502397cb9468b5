#include <fmt/core.h>

#include "cli/advice/json.h"
#include "cli/command.h"
#include "support/message.h"

namespace softwarp::cli {
namespace {

void print(const Coverage& coverage) {
  fmt::print("nvcc     {}\n", coverage.nvcc_flags);
  fmt::print("CMake    -DCMAKE_CUDA_ARCHITECTURES=\"{}\"\n", coverage.cmake_architectures);
  fmt::print("PyTorch  TORCH_CUDA_ARCH_LIST=\"{}\"\n", coverage.torch_list);
  fmt::print("Toolkit  CUDA {} {}\n", coverage.first_cuda.name(),
             coverage.last_cuda ? "to " + coverage.last_cuda->name() : "or later");
  fmt::print("Driver   {} or later, with CUDA {}\n", coverage.driver, coverage.first_cuda.name());
}

int gencode(const Arguments& arguments) {
  std::vector<arch::Gpu> gpus;
  for (const std::string& name : arguments.operands) gpus.push_back(arch::find_gpu(name));
  const Coverage coverage = cover(gpus);
  if (arguments.has("--json"))
    fmt::print("{}\n", to_json(coverage));
  else if (coverage.conflict.empty())
    print(coverage);
  if (coverage.conflict.empty()) return 0;
  say(coverage.conflict);
  return kFoundProblem;
}

}  // namespace

Command gencode_command() {
  return {.name = "gencode",
          .summary = "Print the fewest compiler flags that cover some GPUs",
          .operands = Operands::several,
          .operand_name = "GPU...",
          .options = {{"--json", "", "Print JSON"}},
          .examples = {"softwarp gencode t4 a100 rtx5090", "softwarp gencode sm_86 sm_89 --json"},
          .run = gencode};
}

}  // namespace softwarp::cli
