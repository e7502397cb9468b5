// Loaded code. A Library and its Kernels belong to no context; each context that uses one gets a
// Module, with its own variables, and a Function for each kernel.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/base/device.h"
#include "device/module/kernel_settings.h"
#include "device/module/reference.h"
#include "device/module/registers.h"
#include "engine/launch.h"

namespace softwarp::device {

class Code;  // device/module/code.h
class ModuleContext;
class Library;
class Module;

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// What a kernel declares and needs.
struct KernelInfo {
  std::shared_ptr<engine::Program> program;
  std::vector<Parameter> parameters;
  uint32_t parameter_size = 0;
  uint32_t static_shared_size = 0;
  uint32_t local_size = 0;
  uint32_t barriers = 1;     // one more than the highest that it names
  uint32_t max_threads = 0;  // from launch bounds, or 0
  std::optional<engine::Dim3> required_block;
  std::optional<engine::Dim3> required_cluster;
  bool must_have_cluster = false;
  bool grid_counts_clusters = false;  // __block_size__
  uint32_t max_cluster_size = 0;      // or 0
  int ptx_architecture = 0;           // 75
  int binary_architecture = 0;
};

class Kernel {
 public:
  Kernel(Library& library, std::string name) : library_(library), name_(std::move(name)) {}

  Library& library() const { return library_; }
  const std::string& name() const { return name_; }  // mangled
  // Loads the library and lowers the kernel at first use, and fails if that cannot be done.
  const KernelInfo& info();
  // Fails where info() would, but lowers nothing.
  void load();
  bool is_loaded() const { return is_loaded_; }
  // For each thread. May run ptxas; at_most_registers() never does.
  RegisterCount registers();
  uint32_t at_most_registers();
  // 0 until the cubin or ptxas has told.
  uint32_t known_registers() const { return known_registers_.load(std::memory_order_relaxed); }
  KernelSettings& settings(const Device& device) { return settings_[device.ordinal()]; }

 private:
  Library& library_;
  const std::string name_;
  uint32_t estimate_registers() const;

  std::mutex mutex_;
  std::atomic<bool> is_loaded_{false};
  std::atomic<bool> has_info_{false};
  KernelInfo info_;
  std::atomic<uint32_t> register_bound_{0};
  std::atomic<uint32_t> known_registers_{0};
  std::optional<RegisterCount> registers_;
  size_t index_ = 0;  // among the program's kernels
  KernelSettings settings_[kMaxDevices];
};

struct Variable {
  uint64_t address = 0;
  uint64_t size = 0;
  bool is_managed = false;
};

class Library : public std::enable_shared_from_this<Library> {
 public:
  // The runtime's: a fatbin wrapper, which is read at first use.
  explicit Library(const void* wrapper);
  explicit Library(std::shared_ptr<const Code> code) : code_(std::move(code)) {}
  // One whose code was refused, which shows at its first use.
  explicit Library(int load_error) : load_error_(load_error) {}

  const Code& code();
  RegisterCounts& register_counts() { return register_counts_; }
  // The kernel is in Handles<Kernel> until unload(). Only find_kernel checks that it exists.
  std::shared_ptr<Kernel> declare_kernel(std::string_view name);
  std::shared_ptr<Kernel> find_kernel(std::string_view name);
  // All contexts share a managed variable. `is_new` tells the first caller to fill it.
  uint64_t managed_address(const std::string& name, uint64_t size, bool& is_new);
  // Drops its modules and handles. Queued launches keep what they need.
  void unload();
  ~Library();

 private:
  const void* wrapper_ = nullptr;
  std::mutex code_mutex_;
  std::shared_ptr<const Code> code_;
  int load_error_ = 0;
  RegisterCounts register_counts_;

  std::mutex mutex_;
  std::map<std::string, Kernel, std::less<>> kernels_;
  std::map<std::string, uint64_t> managed_;
};

class Function {
 public:
  Function(Module& module, Kernel& kernel);

  Module& module() const { return module_; }
  Kernel& kernel() const { return kernel_; }
  KernelSettings& settings() { return settings_; }

  // What cuFuncSetBlockShape, cuParamSet* and their like have set for cuLaunchGrid.
  struct LegacyLaunch {
    engine::Dim3 block;
    uint32_t dynamic_shared_size = 0;
    uint32_t parameter_size = 0;
    std::vector<std::byte> parameters;
  } legacy;

 private:
  Module& module_;
  Kernel& kernel_;
  KernelSettings settings_;
};

// Made by ModuleContext::module_of.
class Module : public std::enable_shared_from_this<Module> {
 public:
  Module(ModuleContext& context, std::shared_ptr<Library> library);
  ~Module();

  ModuleContext& context() const { return context_; }
  Library& library() const { return *library_; }
  // The function is in Handles<Function> until drop_handles(), and keeps the module alive.
  std::shared_ptr<Function> function(Kernel& kernel);
  std::optional<Variable> find_variable(std::string_view name) const;
  std::span<const uint64_t> variable_addresses() const { return addresses_; }
  std::span<const std::byte> constants() const { return constants_; }
  // The reference is in Handles<Reference> until drop_handles(). Null if there is none of that
  // kind.
  std::shared_ptr<Reference> find_reference(std::string_view name, bool is_surface);
  // Null in a module without references.
  std::shared_ptr<const BoundReferences> bound_references() const;
  void rebind(uint64_t reference, engine::Texture texture);
  void drop_handles();

  bool is_program_owned = false;  // by cuModuleLoad, so cuModuleUnload may end it

 private:
  void place_variables();
  void declare_references();
  void release_memory();

  ModuleContext& context_;
  const std::shared_ptr<Library> library_;
  const Code& code_;
  std::vector<uint64_t> addresses_;
  std::span<const std::byte> constants_;
  std::vector<uint64_t> allocations_;
  mutable std::mutex mutex_;
  std::map<const Kernel*, Function> functions_;
  std::map<size_t, Reference> references_;  // by the variable's index
  std::shared_ptr<const BoundReferences> bound_references_;
};

}  // namespace softwarp::device
