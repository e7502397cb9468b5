// What is installed on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arch/target.h"

namespace softwarp::cli {

struct InstalledToolkit {
  std::string nvcc;
  arch::Version version;
  bool on_path = false;
  int newest_gcc = 0;  // the last major version that it accepts; 0 if not known
};

struct RealGpu {
  std::string name;
  arch::Capability capability = 0;  // 0 if the driver does not say
};

struct Machine {
  std::string driver;  // the kernel module's version; empty if none is loaded
  bool nouveau = false;
  int cards_on_bus = 0;
  std::vector<RealGpu> gpus;
  std::string driver_complaint;            // what nvidia-smi said, if it failed
  std::vector<InstalledToolkit> toolkits;  // the one in use first
  std::optional<arch::Version> gcc;
  bool has_llvm = false;  // the tools that softwarp-nvcc runs
  std::string cuda_home;
  std::string cuda_home_nvcc;  // with links resolved, as InstalledToolkit::nvcc; empty if none
  std::vector<std::string> library_path;
  std::string install_root;
  std::vector<std::string> missing_parts;  // of Softwarp itself
  std::string cache;                       // empty if there is no usable one
  std::string trial_complaint;  // why a small program did not compile and run as it should
};

Machine survey_machine();

}  // namespace softwarp::cli
