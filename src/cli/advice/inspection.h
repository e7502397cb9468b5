// What GPU code a file holds, and what each GPU makes of it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/gpu.h"
#include "arch/toolkit.h"
#include "binary/container.h"
#include "binary/cubin.h"

namespace softwarp::cli {

struct ImageReport {
  std::size_t module = 0;  // the index of its fatbin in the file
  std::string member;      // of an archive
  binary::ImageKind kind = binary::ImageKind::ptx;
  std::string target;  // "sm_90a"
  arch::Version ptx_version;
  std::size_t size = 0;
  bool relocatable = false;
  std::vector<binary::KernelResources> kernels;  // of PTX, the names alone
};

// From best to worst.
enum class Outcome { native, jit, partial, fails };
enum class Emulation { exact, partly, nearest, none };

// Why Softwarp does not run all of a file's code.
struct Obstacle {
  Emulation emulation = Emulation::exact;
  std::string reason;       // with the fix
  bool is_examined = true;  // false: some of its PTX has not been looked at

  void add(const Obstacle& other) {
    is_examined = is_examined && other.is_examined;
    if (other.emulation <= emulation) return;
    emulation = other.emulation;
    reason = other.reason;
  }
};

struct Verdict {
  std::string gpu;
  arch::Capability capability = 0;
  Outcome outcome = Outcome::native;
  std::vector<std::string> targets;  // of the images that it loads
  int driver_branch = 0;             // with jit, the first driver that compiles them
  std::string reason;                // with partial and fails
  Obstacle softwarp;
};

struct Inspection {
  std::string path;
  std::string error;  // if the file cannot be read, the only other field that is set
  std::vector<ImageReport> images;
  bool kernels_listed = false;
  std::vector<Verdict> verdicts;
};

struct Question {
  std::span<const arch::Gpu> gpus;
  std::optional<arch::Driver> driver;  // empty: the newest that each GPU has
  bool is_privileged = false;          // the file is set-user-id or set-group-id
  bool all_kernels = false;            // list them even if that takes long
};

// Throws binary::FormatError.
Inspection inspect_bytes(std::string_view bytes, const Question& question);

}  // namespace softwarp::cli
