// Asks ptxas how many registers kernels get.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace softwarp::ptx {
class Program;
}

namespace softwarp::device {

struct RegisterCount {
  uint32_t count = 0;
  bool is_estimate = false;
  uint32_t stack_size = 0;  // local arrays and spills, as ptxas laid them out
};

// The answers for one program. One run of ptxas gives those of a whole module, or of a few
// megabytes of it, and they are cached on disk.
class RegisterCounts {
 public:
  // Nothing if there is no ptxas that compiles the kernel for this GPU in good time.
  std::optional<RegisterCount> of(const ptx::Program& program, size_t kernel);

 private:
  std::mutex mutex_;
  std::map<size_t, std::optional<RegisterCount>> known_;
};

}  // namespace softwarp::device
