// Where CUDA toolkits may be.
#pragma once

#include <string>
#include <vector>

namespace softwarp {

// That of the extra softwarp[nvcc], beside the wheel's files; or nothing.
std::string packaged_toolkit();

// The folders that exist among these, best first: CUDA_HOME and CUDA_PATH, those of ptxas and nvcc
// on PATH, the packaged one, the usual places, and the toolkit that was installed with Softwarp or
// that built it.
std::vector<std::string> toolkit_folders();

}  // namespace softwarp
