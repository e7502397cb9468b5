#include "device/module/module.h"

#include <algorithm>
#include <cstring>

#include "arch/gpu.h"
#include "device/base/gpu_choice.h"
#include "device/base/handles.h"
#include "device/memory/memory.h"
#include "device/memory/observer.h"
#include "device/module/code.h"
#include "device/module/module_context.h"
#include "engine/program.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

std::optional<engine::Dim3> dimensions(const std::array<uint32_t, 3>& given) {
  if (given[0] == 0) return std::nullopt;
  return engine::Dim3{given[0], std::max(given[1], 1U), std::max(given[2], 1U)};
}

KernelInfo describe(const ptx::KernelInfo& declared) {
  KernelInfo info;
  for (const ptx::Parameter& parameter : declared.parameters) {
    info.parameters.push_back({parameter.offset, parameter.size});
  }
  info.parameter_size = declared.parameter_size;
  info.static_shared_size = declared.static_shared_size;
  info.local_size = declared.local_size;
  const ptx::LaunchBounds& bounds = declared.bounds;
  info.required_block = dimensions(bounds.required_threads);
  if (const auto most = dimensions(bounds.max_threads)) {
    info.max_threads = std::min<uint64_t>(most->count(), arch::kMaxThreadsPerBlock);
  }
  info.required_cluster = dimensions(bounds.required_cluster);
  info.must_have_cluster = bounds.explicit_cluster;
  info.grid_counts_clusters = bounds.blocks_are_clusters;
  info.max_cluster_size = bounds.max_cluster_rank;
  info.ptx_architecture = static_cast<int>(declared.header.sm);
  info.binary_architecture = gpu_model().capability();
  return info;
}

}  // namespace

void Kernel::load() {
  const Code& code = library_.code();
  const auto index = code.kernel_index(name_);
  require(index.has_value(), CUDA_ERROR_NOT_FOUND);
  try {
    check_kernel(code.program().kernels()[*index]);
  } catch (const LoadError& error) {
    say_once(error.log);
    fail(error.code);
  }
  is_loaded_ = true;
}

const KernelInfo& Kernel::info() {
  if (has_info_.load(std::memory_order_acquire)) return info_;
  load();
  const Code& code = library_.code();
  const std::lock_guard lock(mutex_);
  if (has_info_) return info_;
  index_ = code.kernel_index(name_).value();
  info_ = describe(code.program().kernels()[index_]);
  info_.program = std::make_shared<engine::Program>(
      code.key() + std::to_string(index_),
      [linked = code.program(), index = index_] { return linked.lower(index); });
  info_.barriers = info_.program->barriers();
  if (code.cubin()) info_.binary_architecture = code.cubin()->target.capability;
  if (const auto* built = code.resources_of(name_); built != nullptr && built->registers != 0) {
    known_registers_ = built->registers;
    info_.local_size = built->local_bytes;
  }
  has_info_.store(true, std::memory_order_release);
  return info_;
}

uint32_t Kernel::estimate_registers() const {
  const uint32_t estimate = ptx::estimate_registers(
      engine::kernel_of(*info_.program), library_.code().program().kernels()[index_].bounds);
  return std::min<uint32_t>(estimate, gpu_model().architecture->regs_per_thread);
}

RegisterCount Kernel::registers() {
  info();
  if (const uint32_t known = known_registers()) {
    const std::lock_guard lock(mutex_);
    return registers_.value_or(RegisterCount{known, false, info_.local_size});
  }
  const Code& code = library_.code();
  const std::lock_guard lock(mutex_);
  if (!registers_) {
    const auto count = library_.register_counts().of(code.program(), index_);
    known_registers_ = count ? count->count : 0;
    registers_ = count ? *count : RegisterCount{estimate_registers(), true};
  }
  return *registers_;
}

uint32_t Kernel::at_most_registers() {
  info();
  if (const uint32_t known = known_registers()) return known;
  // ptxas unrolls and hoists, so it may use many more than are alive in the PTX.
  if (register_bound_ == 0) {
    register_bound_ =
        std::min<uint32_t>(2 * estimate_registers(), gpu_model().architecture->regs_per_thread);
  }
  return register_bound_;
}

Library::Library(const void* wrapper) : wrapper_(wrapper) { add_program_code(wrapper); }

const Code& Library::code() {
  const std::lock_guard lock(code_mutex_);
  if (code_ == nullptr && load_error_ == CUDA_SUCCESS) {
    try {
      code_ = std::make_shared<Code>(select_code(wrapper_));
    } catch (const LoadError& error) {
      say_once(error.log);
      load_error_ = error.code;
    }
  }
  require(code_ != nullptr, load_error_);
  return *code_;
}

std::shared_ptr<Kernel> Library::declare_kernel(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = kernels_.try_emplace(std::string(name), *this, std::string(name));
  std::shared_ptr<Kernel> kernel(shared_from_this(), &entry->second);
  if (is_new) Handles<Kernel>::add(kernel);
  return kernel;
}

std::shared_ptr<Kernel> Library::find_kernel(std::string_view name) {
  require(code().kernel_index(name).has_value(), CUDA_ERROR_NOT_FOUND);
  return declare_kernel(name);
}

uint64_t Library::managed_address(const std::string& name, uint64_t size, bool& is_new) {
  const std::lock_guard lock(mutex_);
  is_new = !managed_.contains(name);
  if (is_new) managed_[name] = memory::allocate({.size = size, .kind = MemoryKind::Managed});
  return managed_.at(name);
}

void Library::unload() {
  const auto self = shared_from_this();
  for (ModuleContext* context : all_active<ModuleContext>()) context->unload(*this);
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, kernel] : kernels_) Handles<Kernel>::remove(&kernel);
  }
  Handles<Library>::remove(this);
  // The wrapper may be about to leave with its shared object.
  remove_program_code(wrapper_);
  const std::lock_guard lock(code_mutex_);
  if (code_ == nullptr) load_error_ = CUDA_ERROR_INVALID_HANDLE;
}

Library::~Library() {
  for (const auto& [name, address] : managed_) memory::release(address);
}

Function::Function(Module& module, Kernel& kernel)
    : module_(module), kernel_(kernel), settings_(&kernel.settings(module.context().device())) {}

Module::Module(ModuleContext& context, std::shared_ptr<Library> library)
    : context_(context), library_(std::move(library)), code_(library_->code()) {
  try {
    place_variables();
    declare_references();
  } catch (...) {
    release_memory();
    throw;
  }
}

Module::~Module() { release_memory(); }

void Module::release_memory() {
  for (const uint64_t address : allocations_) memory::release(address);
}

void Module::place_variables() {
  const auto allocate = [&](uint64_t size, uint64_t alignment) {
    if (alignment > kAllocationAlignment) size += alignment;
    allocations_.push_back(memory::allocate({.size = size,
                                             .kind = MemoryKind::Variable,
                                             .device = context_.device().ordinal(),
                                             .context = &context_}));
    return round_up(allocations_.back(), alignment);
  };

  const ptx::Program& program = code_.program();
  uint64_t bank = 0;
  if (const uint32_t size = program.constant_bank_size()) {
    bank = allocate(size, 1);
    memory::clear(bank, size);
    constants_ = {memory::host_view(bank), size};
  }
  std::vector<bool> needs_value;
  for (const ptx::Variable& variable : program.variables()) {
    bool is_new = true;
    if (variable.space == ir::Space::Const) {
      addresses_.push_back(bank + variable.constant_offset);
    } else if (variable.is_provided) {
      addresses_.push_back(code_.address_of(variable));
      is_new = false;
    } else if (variable.managed) {
      const std::string key = variable.name + ' ' + std::to_string(variable.source);
      addresses_.push_back(library_->managed_address(key, variable.size, is_new));
    } else {
      addresses_.push_back(allocate(variable.size, variable.alignment));
    }
    needs_value.push_back(is_new);
  }
  for (size_t i = 0; i < addresses_.size(); ++i) {
    if (!needs_value[i]) continue;
    const ptx::Variable& variable = program.variables()[i];
    memory::clear(addresses_[i], variable.size);
    std::ranges::copy(variable.initial_bytes(addresses_), memory::host_view(addresses_[i]));
    if (memory_observer != nullptr)
      memory_observer->variable_loaded(variable.name, addresses_[i], variable.size);
  }
}

void Module::declare_references() {
  BoundReferences unbound;
  const std::vector<ptx::Variable>& variables = code_.program().variables();
  for (size_t i = 0; i < variables.size(); ++i) {
    const bool is_surface = variables[i].opaque == ptx::Opaque::Surface;
    if (!is_surface && variables[i].opaque != ptx::Opaque::Texture) continue;
    references_[i] = {this, addresses_[i], is_surface};
    unbound[addresses_[i]] = unbound_texture(is_surface);
  }
  if (!unbound.empty()) bound_references_ = std::make_shared<BoundReferences>(std::move(unbound));
}

std::shared_ptr<Reference> Module::find_reference(std::string_view name, bool is_surface) {
  const auto found = references_.find(code_.variable_index(name).value_or(SIZE_MAX));
  if (found == references_.end() || found->second.is_surface != is_surface) return nullptr;
  std::shared_ptr<Reference> reference(shared_from_this(), &found->second);
  Handles<Reference>::add(reference);
  return reference;
}

std::shared_ptr<const BoundReferences> Module::bound_references() const {
  if (references_.empty()) return nullptr;
  const std::lock_guard lock(mutex_);
  return bound_references_;
}

void Module::rebind(uint64_t reference, engine::Texture texture) {
  const std::lock_guard lock(mutex_);
  auto changed = std::make_shared<BoundReferences>(*bound_references_);
  (*changed)[reference] = std::move(texture);
  bound_references_ = std::move(changed);
}

std::shared_ptr<Function> Module::function(Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = functions_.try_emplace(&kernel, *this, kernel);
  std::shared_ptr<Function> function(shared_from_this(), &entry->second);
  if (is_new) Handles<Function>::add(function);
  return function;
}

std::optional<Variable> Module::find_variable(std::string_view name) const {
  const std::optional<size_t> index = code_.variable_index(name);
  if (!index) return std::nullopt;
  const ptx::Variable& variable = code_.program().variables()[*index];
  if (variable.opaque != ptx::Opaque::None) return std::nullopt;
  return Variable{addresses_[*index], variable.size, variable.managed};
}

void Module::drop_handles() {
  const auto self = shared_from_this();
  const std::lock_guard lock(mutex_);
  for (const auto& [kernel, function] : functions_) Handles<Function>::remove(&function);
  for (const auto& [index, reference] : references_) Handles<Reference>::remove(&reference);
  Handles<Module>::remove(this);
}

}  // namespace softwarp::device
