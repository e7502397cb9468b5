// The hooks that compilers call for each translation unit. Nothing is read until it is used.
#include "api/objects/registration.h"

#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "api/objects/objects.h"

namespace softwarp::api {
namespace {

struct RegisteredVariable {
  std::shared_ptr<device::Library> library;
  std::string name;
};

// What the handle from __cudaRegisterFatBinary points at.
struct Unit {
  std::shared_ptr<device::Library> library;
  std::vector<const void*> host_addresses;
  std::vector<const void*> kernels;
  std::vector<std::pair<void**, std::string>> managed;
};

struct Registry {
  std::mutex mutex;
  // Objects may share a host address, as they do for a template; the first is used.
  std::unordered_map<const void*, std::vector<std::shared_ptr<device::Kernel>>> kernels;
  std::unordered_map<const void*, std::vector<RegisteredVariable>> variables;
  std::unordered_map<const void*, const void*> host_functions;  // by kernel
  std::unordered_set<const Unit*> units;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

template <class Table, class Predicate>
void remove_entries(Table& table, const void* address, Predicate belongs) {
  const auto found = table.find(address);
  if (found == table.end()) return;
  std::erase_if(found->second, belongs);
  if (found->second.empty()) table.erase(found);
}

void add_variable(Unit& unit, const void* host_address, const char* name) {
  const std::lock_guard lock(registry().mutex);
  registry().variables[host_address].push_back({unit.library, name});
  unit.host_addresses.push_back(host_address);
}

device::Variable find_variable(const std::shared_ptr<device::Library>& library,
                               const std::string& name) {
  const auto variable = context().module_of(library)->find_variable(name);
  require(variable.has_value(), cudaErrorInvalidSymbol);
  return *variable;
}

void bind_managed_variables(Unit& unit) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (; !unit.managed.empty(); unit.managed.pop_back()) {
    const auto& [pointer, name] = unit.managed.back();
    *pointer = pointer_to(find_variable(unit.library, name).address);
    add_variable(unit, *pointer, name.c_str());
  }
}

}  // namespace

std::shared_ptr<device::Kernel> registered_kernel(const void* host_function) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().kernels.find(host_function);
  return found == registry().kernels.end() ? nullptr : found->second.front();
}

const void* host_function_of(const void* kernel) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().host_functions.find(kernel);
  return found != registry().host_functions.end() ? found->second : nullptr;
}

device::Variable symbol(const void* host_address) {
  std::unique_lock lock(registry().mutex);
  const auto found = registry().variables.find(host_address);
  require(found != registry().variables.end(), cudaErrorInvalidSymbol);
  const RegisteredVariable variable = found->second.front();
  lock.unlock();
  return find_variable(variable.library, variable.name);
}

SOFTWARP_UNGUARDED(Unit*, __cudaRegisterFatBinary, const void* wrapper) {
  auto* unit = new Unit{std::make_shared<device::Library>(wrapper)};
  if (!device::is_forked_child()) Handles<device::Library>::add(unit->library);
  const std::lock_guard lock(registry().mutex);
  registry().units.insert(unit);
  return unit;
}

SOFTWARP_UNGUARDED(void, __cudaRegisterFatBinaryEnd, Unit* /*unit*/) {}

SOFTWARP_UNGUARDED(void, __cudaUnregisterFatBinary, Unit* unit) {
  if (unit == nullptr || device::may_hold_locks()) return;
  {
    const std::lock_guard lock(registry().mutex);
    // A library that was loaded before Softwarp has a handle of NVIDIA's.
    if (registry().units.erase(unit) == 0) return;
    const device::Library* library = unit->library.get();
    for (const void* kernel : unit->kernels) registry().host_functions.erase(kernel);
    for (const void* address : unit->host_addresses) {
      remove_entries(registry().kernels, address,
                     [&](const auto& kernel) { return &kernel->library() == library; });
      remove_entries(registry().variables, address,
                     [&](const auto& variable) { return variable.library.get() == library; });
    }
  }
  unit->library->unload();
  delete unit;
}

SOFTWARP_UNGUARDED(void, __cudaRegisterFunction, Unit* unit, const void* host_function,
                   const char* /*device_function*/, const char* name) {
  if (device::is_forked_child()) return;
  auto kernel = unit->library->declare_kernel(name);
  const std::lock_guard lock(registry().mutex);
  registry().host_functions[kernel.get()] = host_function;
  unit->kernels.push_back(kernel.get());
  registry().kernels[host_function].push_back(std::move(kernel));
  unit->host_addresses.push_back(host_function);
}

SOFTWARP_UNGUARDED(void, __cudaRegisterVar, Unit* unit, const void* host_shadow,
                   const char* /*device_address*/, const char* name) {
  if (!device::is_forked_child()) add_variable(*unit, host_shadow, name);
}

SOFTWARP_UNGUARDED(void, __cudaRegisterManagedVar, Unit* unit, void** host_pointer,
                   const char* /*device_address*/, const char* name) {
  if (device::is_forked_child()) return;
  unit->managed.emplace_back(host_pointer, name);
  add_variable(*unit, static_cast<const void*>(host_pointer), name);
}

SOFTWARP_UNGUARDED(char, __cudaInitModule, Unit* unit) {
  static constexpr char kName[] = "__cudaInitModule";
  return Guard<kName, Api::Runtime, bind_managed_variables>::call<false>(*unit) == 0 ? 1 : 0;
}

// It must work with no device, since the program asks only once and keeps the answer.
SOFTWARP_RUNTIME_ANYTIME(__cudaGetKernel, cudaKernel_t* kernel, const void* host_function) {
  require(!device::is_forked_child(), cudaErrorInitializationError);
  out(kernel) = handle_of<cudaKernel_t>(api::kernel(host_function).get());
}
SOFTWARP_RUNTIME_ALIAS(cudaGetKernel, __cudaGetKernel);

SOFTWARP_RUNTIME(cudaGetFuncBySymbol, cudaFunction_t* result, const void* host_function) {
  out(result) = handle_of<cudaFunction_t>(function(host_function, context()).get());
}

SOFTWARP_RUNTIME(cudaGetSymbolAddress, void** address, const void* host_address) {
  out(address) = pointer_to(symbol(host_address).address);
}

SOFTWARP_RUNTIME(cudaGetSymbolSize, size_t* size, const void* host_address) {
  out(size) = symbol(host_address).size;
}

}  // namespace softwarp::api
