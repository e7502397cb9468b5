// Finds the relocatable device code in object files and archives.
#pragma once

#include <string>
#include <vector>

#include "compiler/plan/plan.h"

namespace softwarp::compiler {

// What one source file, compiled with -rdc=true, left in its object file.
struct DeviceObject {
  std::string file;
  std::string id;  // ends the name of the function that its constructor calls
  std::string fatbin;
};

// Those in `inputs` and in the static libraries of -l, less any that are device-linked already.
std::vector<DeviceObject> find_device_objects(const Build& build, const Words& inputs);

std::vector<DeviceObject> device_objects_in(const std::string& path);

}  // namespace softwarp::compiler
