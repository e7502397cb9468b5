// Loading and linking code, and finding its kernels and variables.
#include <algorithm>
#include <cstdio>
#include <string>
#include <system_error>

#include "api/objects/objects.h"
#include "device/base/settings.h"
#include "device/module/code.h"
#include "device/module/module.h"
#include "support/file.h"
#include "support/message.h"

namespace softwarp::api {

using device::Library;
using device::Module;

namespace {

// The options of a load or a link. Their arrays stay the caller's, and receive the outputs.
class JitOptions {
 public:
  JitOptions() = default;
  JitOptions(unsigned count, const CUjit_option* options, void** values) {
    require(count == 0 || (options != nullptr && values != nullptr));
    for (unsigned i = 0; i < count; ++i) read(options[i], values[i]);
    if (info_.size != nullptr) info_.write("");
    if (errors_.size != nullptr) errors_.write("");
    require(has_symbols() == (symbol_names_ != nullptr) &&
            has_symbols() == (symbol_addresses_ != nullptr));
  }

  bool has_symbols() const { return symbol_count_ != 0; }

  void apply(device::Selection& selection) const {
    for (ptx::Source& source : selection.sources) source.options += ptxas_options_;
  }

  // Only for a module or a library: the driver's linker takes the options, and ignores them.
  void give_addresses(device::Selection& selection) const {
    for (unsigned i = 0; i < symbol_count_; ++i)
      selection.addresses[&in(symbol_names_[i])] = address_of(symbol_addresses_[i]);
  }

  // Runs `action`. If the code is refused, the log says why; so does standard error if there is no
  // log, or if a GPU may well have taken the code.
  template <class Action>
  auto logging(Action action) {
    try {
      return action();
    } catch (const device::LoadError& error) {
      const bool is_logged = errors_.size != nullptr && errors_.write(error.log);
      if (!is_logged || error.code == CUDA_ERROR_NO_BINARY_FOR_GPU) say_once(error.log);
      fail(error.code);
    }
  }

 private:
  struct Log {
    char* buffer = nullptr;
    void** size = nullptr;
    unsigned capacity = 0;

    bool write(const std::string& text) const {
      if (buffer == nullptr || capacity == 0) return false;
      std::snprintf(buffer, capacity, "%s", text.c_str());
      *size = pointer_to(std::min<size_t>(text.size(), capacity - 1));
      return true;
    }
  };

  void read(CUjit_option option, void*& value) {
    const auto number = static_cast<unsigned>(address_of(value));
    switch (option) {
      case CU_JIT_INFO_LOG_BUFFER:
        info_.buffer = static_cast<char*>(value);
        break;
      case CU_JIT_ERROR_LOG_BUFFER:
        errors_.buffer = static_cast<char*>(value);
        break;
      case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
        info_ = {info_.buffer, &value, number};
        break;
      case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
        errors_ = {errors_.buffer, &value, number};
        break;
      case CU_JIT_WALL_TIME:
        value = nullptr;
        break;  // compiling happens later, at launches
      case CU_JIT_MAX_REGISTERS:
        if (number != 0) ptxas_options_ += " -maxrregcount=" + std::to_string(number);
        break;
      case CU_JIT_GLOBAL_SYMBOL_NAMES:
        symbol_names_ = static_cast<const char* const*>(value);
        break;
      case CU_JIT_GLOBAL_SYMBOL_ADDRESSES:
        symbol_addresses_ = static_cast<void* const*>(value);
        break;
      case CU_JIT_GLOBAL_SYMBOL_COUNT:
        symbol_count_ = number;
        break;
      default:
        require(static_cast<unsigned>(option) < CU_JIT_NUM_OPTIONS);
    }
  }

  Log info_, errors_;
  std::string ptxas_options_;
  const char* const* symbol_names_ = nullptr;
  void* const* symbol_addresses_ = nullptr;
  unsigned symbol_count_ = 0;
};

struct Link {
  JitOptions options;
  std::vector<ptx::Source> sources;
  std::string image;
};

std::string read_image(const char* path) {
  require(path != nullptr);
  try {
    return read_file(path);
  } catch (const std::system_error&) {
    fail(CUDA_ERROR_FILE_NOT_FOUND);
  }
}

template <class Image>
std::shared_ptr<Library> load(Image image, JitOptions options) {
  return options.logging([&] {
    device::Selection selection = device::select_code(image);
    options.apply(selection);
    options.give_addresses(selection);
    return std::make_shared<Library>(std::make_shared<const device::Code>(std::move(selection)));
  });
}

// A fault in a library's code shows when the library is first used.
template <class Image>
CUlibrary load_library(Image image, const JitOptions& options) {
  std::shared_ptr<Library> library;
  try {
    library = load(image, options);
  } catch (const device::Error& error) {
    library = std::make_shared<Library>(error.code);
  }
  return handle_of<CUlibrary>(Handles<Library>::add(std::move(library)));
}

template <class Image>
void load_module(CUmodule* result, Image image, const JitOptions& options = {}) {
  device::Context& owner = context();
  require(result != nullptr);
  const auto module = owner.module_of(load(image, options));
  module->is_program_owned = true;
  *result = handle_of<CUmodule>(module.get());
}

std::shared_ptr<Module> module(CUmodule handle) {
  auto found = Handles<Module>::get(handle);
  found->context().check();
  return found;
}

std::shared_ptr<Module> module_of(CUlibrary handle) {
  return context().module_of(Handles<Library>::get(handle));
}

std::shared_ptr<device::Function> function_named(Module& module, std::string_view name) {
  return module.function(*module.library().find_kernel(name));
}

device::Variable describe_variable(CUdeviceptr* address, size_t* size, Module& module,
                                   const char* name) {
  require(name != nullptr && (address != nullptr || size != nullptr));
  const auto variable = module.find_variable(name);
  const device::Code& code = module.library().code();
  require(variable || !(code.kernel_index(name) || code.variable_index(name)));
  require(variable.has_value(), CUDA_ERROR_NOT_FOUND);
  optional_out(address, variable->address);
  optional_out(size, variable->size);
  return *variable;
}

std::span<const ptx::KernelInfo> first_kernels(Library& library, unsigned most = UINT32_MAX) {
  const std::span all(library.code().program().kernels());
  return all.first(std::min<size_t>(most, all.size()));
}

void add_input(CUlinkState handle, CUjitInputType type, std::string_view bytes, const char* name,
               const JitOptions& options) {
  const auto link = Handles<Link>::get(handle);
  require(!options.has_symbols());
  if (type == CU_JIT_INPUT_NVVM) unsupported("Linking LTO IR in the driver (use nvJitLink)");
  link->options.logging([&] {
    device::Selection input = device::select_relocatable_code(bytes);
    link->options.apply(input);
    options.apply(input);
    for (ptx::Source& source : input.sources) {
      if (name != nullptr && *name != 0) source.name = name;
    }
    device::check_link_input(link->sources, input.sources);
    std::ranges::move(input.sources, std::back_inserter(link->sources));
  });
}

}  // namespace

SOFTWARP_DRIVER(cuModuleLoadDataEx, CUmodule* result, const void* image, unsigned count,
                const CUjit_option* options, void** values) {
  require(image != nullptr);
  load_module(result, image, {count, options, values});
}

SOFTWARP_DRIVER(cuModuleLoadData, CUmodule* result, const void* image) {
  do_cuModuleLoadDataEx(result, image, 0, nullptr, nullptr);
}
SOFTWARP_DRIVER_ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);

SOFTWARP_DRIVER(cuModuleLoad, CUmodule* result, const char* path) {
  context();
  load_module(result, std::string_view(read_image(path)));
}

SOFTWARP_DRIVER(cuModuleUnload, CUmodule handle) {
  const auto doomed = module(handle);
  require(doomed->is_program_owned, CUDA_ERROR_NOT_PERMITTED);
  doomed->library().unload();
}

SOFTWARP_DRIVER(cuModuleGetLoadingMode, CUmoduleLoadingMode* mode) {
  out(mode) = device::settings().loads_eagerly ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
}

SOFTWARP_DRIVER(cuModuleGetFunction, CUfunction* result, CUmodule handle, const char* name) {
  const auto function = function_named(*module(handle), &in(name));
  function->kernel().load();
  out(result) = handle_of<CUfunction>(function.get());
}

SOFTWARP_DRIVER(cuModuleGetFunctionCount, unsigned* count, CUmodule handle) {
  out(count) = first_kernels(module(handle)->library()).size();
}

SOFTWARP_DRIVER(cuModuleEnumerateFunctions, CUfunction* results, unsigned count, CUmodule handle) {
  const auto owner = module(handle);
  for (const ptx::KernelInfo& each : first_kernels(owner->library(), count)) {
    out(results++) = handle_of<CUfunction>(function_named(*owner, each.name).get());
  }
}

SOFTWARP_DRIVER(cuModuleGetGlobal_v2, CUdeviceptr* address, size_t* size, CUmodule handle,
                const char* name) {
  describe_variable(address, size, *module(handle), name);
}

// Library options only say how long the image lives, and we need it only here.
SOFTWARP_DRIVER(cuLibraryLoadData, CUlibrary* result, const void* image,
                const CUjit_option* options, void** values, unsigned count) {
  require(result != nullptr && image != nullptr);
  *result = load_library(image, {count, options, values});
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryLoadData, cuLibraryLoadData);

SOFTWARP_DRIVER(cuLibraryLoadFromFile, CUlibrary* result, const char* path,
                const CUjit_option* options, void** values, unsigned count) {
  require(result != nullptr);
  *result = load_library(std::string_view(read_image(path)), {count, options, values});
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryLoadFromFile, cuLibraryLoadFromFile);

SOFTWARP_DRIVER(cuLibraryUnload, CUlibrary handle) { Handles<Library>::get(handle)->unload(); }
SOFTWARP_RUNTIME_ALIAS(cudaLibraryUnload, cuLibraryUnload);

SOFTWARP_DRIVER(cuLibraryGetKernel, CUkernel* result, CUlibrary handle, const char* name) {
  out(result) = handle_of<CUkernel>(Handles<Library>::get(handle)->find_kernel(&in(name)).get());
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryGetKernel, cuLibraryGetKernel);

SOFTWARP_DRIVER(cuLibraryGetKernelCount, unsigned* count, CUlibrary handle) {
  out(count) = first_kernels(*Handles<Library>::get(handle)).size();
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryGetKernelCount, cuLibraryGetKernelCount);

SOFTWARP_DRIVER(cuLibraryEnumerateKernels, CUkernel* results, unsigned count, CUlibrary handle) {
  const auto library = Handles<Library>::get(handle);
  for (const ptx::KernelInfo& each : first_kernels(*library, count)) {
    out(results++) = handle_of<CUkernel>(library->declare_kernel(each.name).get());
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels);

SOFTWARP_DRIVER(cuLibraryGetModule, CUmodule* result, CUlibrary handle) {
  out(result) = handle_of<CUmodule>(module_of(handle).get());
}

SOFTWARP_DRIVER(cuLibraryGetGlobal, CUdeviceptr* address, size_t* size, CUlibrary handle,
                const char* name) {
  describe_variable(address, size, *module_of(handle), name);
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryGetGlobal, cuLibraryGetGlobal);

SOFTWARP_DRIVER(cuLibraryGetManaged, CUdeviceptr* address, size_t* size, CUlibrary handle,
                const char* name) {
  require(describe_variable(address, size, *module_of(handle), name).is_managed,
          CUDA_ERROR_NOT_FOUND);
}
SOFTWARP_RUNTIME_ALIAS(cudaLibraryGetManaged, cuLibraryGetManaged);

SOFTWARP_DRIVER(cuLinkCreate, unsigned count, const CUjit_option* options, void** values,
                CUlinkState* result) {
  context();
  require(result != nullptr);
  auto link = std::make_shared<Link>(Link{{count, options, values}});
  *result = handle_of<CUlinkState>(Handles<Link>::add(std::move(link)));
}
SOFTWARP_DRIVER_ALIAS(cuLinkCreate_v2, cuLinkCreate);

SOFTWARP_DRIVER(cuLinkAddData, CUlinkState handle, CUjitInputType type, const char* data,
                size_t size, const char* name, unsigned count, const CUjit_option* options,
                void** values) {
  require(data != nullptr && size != 0);
  add_input(handle, type, {data, size}, name, {count, options, values});
}
SOFTWARP_DRIVER_ALIAS(cuLinkAddData_v2, cuLinkAddData);

SOFTWARP_DRIVER(cuLinkAddFile, CUlinkState handle, CUjitInputType type, const char* path,
                unsigned count, const CUjit_option* options, void** values) {
  add_input(handle, type, read_image(path), path, {count, options, values});
}
SOFTWARP_DRIVER_ALIAS(cuLinkAddFile_v2, cuLinkAddFile);

// The result is not a cubin but a fatbin of the inputs' PTX, which only Softwarp loads as one.
SOFTWARP_DRIVER(cuLinkComplete, CUlinkState handle, void** image, size_t* size) {
  const auto link = Handles<Link>::get(handle);
  require(!link->sources.empty());
  link->options.logging([&] { const device::Code linked({link->sources}, true); });
  link->image = device::pack_sources(link->sources);
  optional_out(image, link->image.data());
  optional_out(size, link->image.size());
}

SOFTWARP_DRIVER(cuLinkDestroy, CUlinkState handle) {
  require(Handles<Link>::remove(handle) != nullptr, CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace softwarp::api
