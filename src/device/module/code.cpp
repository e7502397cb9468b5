#include "device/module/code.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "binary/choice.h"
#include "binary/container.h"
#include "binary/faithful.h"
#include "device/base/error.h"
#include "device/base/settings.h"
#include "ptx/link_key.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::device {
namespace {

using Images = std::vector<binary::Image>;

// The entries of a fatbin that pack_sources made carry these names, and belong together.
constexpr std::string_view kLinkedName = "softwarp linked input";
constexpr std::string_view kLinkedCubinName = "softwarp linked input, assembled";

arch::Capability capability() { return settings().gpu.capability(); }

std::string list_targets(const Images& images) {
  std::vector<std::string> names;
  for (const binary::Image& image : images) names.push_back(image.target_name());
  return names.empty() ? "nothing" : join(names, ", ");
}

LoadError too_new(arch::Version version) {
  const arch::Driver& driver = settings().driver;
  const arch::Toolkit* needed = arch::first_toolkit_for_ptx(version);
  return {
      CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
      fmt::format("the PTX has version {}, but driver {} compiles only up to {}. Build with an "
                  "older toolkit, {}add a cubin for this GPU{}.",
                  version.name(), driver.version, driver.ptx.name(), needed ? "" : "or ",
                  needed ? fmt::format(", or run with --driver {}", needed->driver_branch) : "")};
}

LoadError translate(const ptx::Error& error, bool is_linker) {
  switch (error.kind()) {
    case ptx::ErrorKind::NotPtx:
      return {is_linker ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE, error.what()};
    case ptx::ErrorKind::UnsupportedVersion:
      return {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, error.what()};
    case ptx::ErrorKind::UnresolvedSymbol:
    case ptx::ErrorKind::DuplicateSymbol:
      return {is_linker ? CUDA_ERROR_INVALID_SOURCE : CUDA_ERROR_INVALID_PTX, error.what()};
    default:
      return {CUDA_ERROR_INVALID_PTX, error.what()};
  }
}

binary::Image describe(std::string_view text) {
  const ptx::Header header = ptx::read_header(text);
  binary::Image image;
  image.version = {static_cast<int>(header.version / 10), static_cast<int>(header.version % 10)};
  image.target.capability = static_cast<int>(header.sm);
  if (header.suffix == 'a') image.target.suffix = arch::Suffix::specific;
  if (header.suffix == 'f') image.target.suffix = arch::Suffix::family;
  image.payload = text;
  return image;
}

void require_jit() {
  if (!settings().forbids_ptx) return;
  throw LoadError{CUDA_ERROR_JIT_COMPILATION_DISABLED,
                  "this code exists only as PTX, which CUDA_DISABLE_PTX_JIT forbids compiling."};
}

Selection select_text(std::string_view text) {
  text = text.substr(0, text.find('\0'));
  const binary::Image image = describe(text);
  if (image.version > settings().driver.ptx) throw too_new(image.version);
  if (!arch::ptx_runs_on(image.target, capability())) {
    throw LoadError{CUDA_ERROR_INVALID_PTX,
                    fmt::format("PTX for {} cannot be compiled for this GPU, which is sm_{}.",
                                image.target.real_name(), capability())};
  }
  require_jit();
  return {{{.text = text}}};
}

const binary::Image& choose(const Images& images) {
  const Settings& machine = settings();
  const binary::Choice choice =
      binary::choose_image(images, {capability(), machine.driver.ptx, machine.forces_ptx});
  if (choice.refusal == binary::Refusal::ptx_too_new) throw too_new(choice.image->version);
  if (choice.refusal == binary::Refusal::no_image && machine.forces_ptx) {
    throw LoadError{CUDA_ERROR_NO_BINARY_FOR_GPU,
                    fmt::format("CUDA_FORCE_PTX_JIT is set, but the program has no PTX for sm_{}, "
                                "only {}. Build with -arch=sm_{}.",
                                capability(), list_targets(images), capability())};
  }
  if (choice.refusal == binary::Refusal::no_image) {
    throw LoadError{
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        fmt::format("the program has no code for the {} (sm_{}), only {}. Build with "
                    "-arch=sm_{}, or choose another GPU with --gpu.",
                    machine.gpu.product, capability(), list_targets(images), capability())};
  }
  if (choice.image->kind == binary::ImageKind::ptx) require_jit();
  return *choice.image;
}

LoadError other_target(const binary::Image& chosen, arch::Target other,
                       std::span<const Images> fatbins) {
  std::vector<std::string> names;
  for (const arch::Gpu& gpu : binary::faithful_gpus(fatbins, settings().driver))
    names.push_back(gpu.id);
  return {CUDA_ERROR_NO_BINARY_FOR_GPU,
          fmt::format("the {} would run this program's machine code for {}, whose PTX is not in "
                      "it; the PTX for {} may be other code. Build with -lineinfo, which keeps the "
                      "right PTX{}; or allow that PTX with --other-ptx.",
                      settings().gpu.product, chosen.target_name(), other.virtual_name(),
                      names.empty() ? "" : "; choose one of --gpu " + join(names, ", "))};
}

Selection select_among(const Images& images, const std::vector<Images>& inputs = {}) {
  const binary::Image& chosen = choose(images);
  const auto is_for_linker = [&](std::string_view options) {
    return !inputs.empty() || contains(options, "--compile-only");
  };
  // Plain text needs no copy.
  if (chosen.kind == binary::ImageKind::ptx && chosen.compression == binary::Compression::none) {
    return {{{.text = chosen.payload.substr(0, chosen.payload.find('\0')),
              .options = std::string(chosen.options),
              .is_relocatable = is_for_linker(chosen.options)}}};
  }
  binary::Runnable runnable = binary::ptx_to_run(images, chosen, capability(), inputs);
  if (runnable.modules.empty()) {
    throw LoadError{
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        fmt::format("a GPU would run this program's machine code for {}, but Softwarp "
                    "runs PTX, and there is none for it. Build with -lineinfo, which "
                    "keeps the PTX, or add -gencode arch=compute_{},code=compute_{}. "
                    "If the code comes from a cache of cubins, clear that cache.",
                    chosen.target_name(), chosen.target.number(), chosen.target.number())};
  }
  if (!runnable.exact && !settings().allows_other_ptx)
    throw other_target(chosen, runnable.target, inputs.empty() ? std::span(&images, 1) : inputs);
  if (!runnable.exact) {
    say_once(fmt::format(
        "running the PTX for {} in place of the machine code for {}, as --other-ptx allows.",
        runnable.target.virtual_name(), chosen.target_name()));
  }
  Selection selection{.cubin = std::move(runnable.cubin)};
  for (binary::PtxModule& module : runnable.modules) {
    const bool is_relocatable = selection.cubin ? !inputs.empty() || selection.cubin->is_relocatable
                                                : is_for_linker(module.options);
    selection.sources
        .emplace_back(ptx::Source{.options = std::move(module.options),
                                  .is_assembled = module.is_assembled,
                                  .is_relocatable = is_relocatable})
        .keep(std::move(module.text));
  }
  return selection;
}

void add_to_link(Selection& all, Selection part) {
  for (ptx::Source& source : part.sources) {
    source.is_relocatable = true;
    if (source.owner == nullptr) source.keep(std::string(source.text));
    if (!binary::is_device_runtime(source.text)) all.sources.push_back(std::move(source));
  }
}

// Without a linked cubin for the GPU, the driver links the inputs again.
Selection select_linked(const Images& linked, std::vector<Images> inputs) {
  const binary::Loader loader{capability(), settings().driver.ptx, settings().forces_ptx};
  if (inputs.size() > 1) {
    std::erase_if(inputs, [](const Images& input) { return binary::is_device_runtime(input); });
  }
  if (inputs.empty() || binary::choose_image(linked, loader).refusal == binary::Refusal::none) {
    return select_among(linked, inputs);
  }
  Selection all;
  for (const Images& input : inputs) add_to_link(all, select_among(input));
  return all;
}

Selection select_wrapped(const binary::FatbinWrapper& wrapper) {
  const Images images = binary::read_fatbin(binary::fatbin_at(wrapper.fatbin));
  return select_linked(images, binary::read_link_inputs(wrapper));
}

Selection select_bytes(std::string_view bytes) {
  if (binary::is_cubin(bytes)) return select_among(binary::find_units(bytes).at(0).images);
  if (!binary::is_fatbin(bytes)) return select_text(bytes);
  const Images images = binary::read_fatbin(bytes);
  if (images.empty() || !images[0].name.starts_with(kLinkedName)) return select_among(images);
  Selection selection;
  for (const binary::Image& image : images) {
    selection.sources
        .emplace_back(ptx::Source{.options = std::string(image.options),
                                  .is_assembled = image.name == kLinkedCubinName,
                                  .is_relocatable = true})
        .keep(binary::unpack(image));
  }
  return selection;
}

template <class Action>
auto with_load_errors(Action action, bool is_linker = false) {
  try {
    return action();
  } catch (const ptx::Error& error) {
    throw translate(error, is_linker);
  } catch (const binary::FormatError& error) {
    throw LoadError{CUDA_ERROR_INVALID_IMAGE, fmt::format("damaged GPU code: {}", error.what())};
  }
}

// Reads no further than the first byte that differs, so short texts are safe.
bool starts_with(const void* image, uint32_t magic) {
  return std::strncmp(static_cast<const char*>(image), reinterpret_cast<const char*>(&magic),
                      sizeof magic) == 0;
}

void check_shared(const ptx::KernelInfo& kernel, uint32_t most, int error) {
  if (kernel.is_assembled || kernel.static_shared_size <= most) return;
  throw LoadError{error, fmt::format("{} uses too much shared data: {} bytes of it are static, and "
                                     "ptxas allows {}. Use dynamic shared memory.",
                                     kernel.name, kernel.static_shared_size, most)};
}

std::set<std::string> provided_by(const Selection& selection) {
  std::set<std::string> provided;
  for (const auto& [name, address] : selection.addresses) provided.insert(name);
  return provided;
}

// The first of each name.
template <class Named>
auto index_by_name(const std::vector<Named>& items) {
  std::unordered_map<std::string_view, size_t> index;
  for (size_t i = 0; i < items.size(); ++i) index.emplace(items[i].name, i);
  return index;
}

std::optional<size_t> look_up(const auto& index, std::string_view name) {
  const auto found = index.find(name);
  return found != index.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Selection select_code(const void* image) {
  constexpr uint32_t kElfMagic = 0x464c457f;
  return with_load_errors([&] {
    if (starts_with(image, binary::kWrapperMagic)) {
      return select_wrapped(*static_cast<const binary::FatbinWrapper*>(image));
    }
    if (starts_with(image, binary::kFatbinMagic)) return select_bytes(binary::fatbin_at(image));
    if (starts_with(image, kElfMagic)) return select_bytes(binary::cubin_at(image));
    return select_text(static_cast<const char*>(image));
  });
}

Selection select_code(std::string_view image) {
  return with_load_errors([&] { return select_bytes(image); });
}

Selection select_relocatable_code(std::string_view file) {
  return with_load_errors(
      [&] {
        const binary::FileKind kind = binary::file_kind(file);
        Selection all;
        if (kind != binary::FileKind::elf && kind != binary::FileKind::archive) {
          add_to_link(all, select_bytes(file));
          return all;
        }
        for (const binary::Unit& unit : binary::find_units(file)) {
          if (unit.relocatable && !binary::is_device_runtime(unit.images)) {
            add_to_link(all, select_among(unit.images));
          }
        }
        return all;
      },
      true);
}

std::string pack_sources(const std::vector<ptx::Source>& sources) {
  Images images;
  for (const ptx::Source& source : sources) {
    images.push_back(describe(source.text));
    images.back().name = source.is_assembled ? kLinkedCubinName : kLinkedName;
    images.back().options = source.options;
  }
  return binary::write_fatbin(images);
}

Code::Code(Selection selection, bool is_linker)
    : cubin_(std::move(selection.cubin)),
      program_(with_load_errors(
          [&] { return ptx::Program(selection.sources, provided_by(selection)); }, is_linker)),
      key_(ptx::link_key(selection.sources, provided_by(selection))),
      addresses_(std::move(selection.addresses)),
      kernels_(index_by_name(program_.kernels())),
      variables_(index_by_name(program_.variables())) {
  if (cubin()) resources_ = index_by_name(cubin()->kernels);
  for (const auto& [name, address] : addresses_) {
    const std::optional<size_t> index = variable_index(name);
    if (!index || program_.variables()[*index].is_provided) continue;
    throw LoadError{CUDA_ERROR_INVALID_VALUE,
                    fmt::format("CU_JIT_GLOBAL_SYMBOL_NAMES has {}, which is not an unresolved "
                                "variable of a relocatable cubin.",
                                name)};
  }
  // Where it needs no linker, the driver compiles for the GPU's specific target, if there is one.
  const arch::Architecture& gpu = *settings().gpu.architecture;
  for (const ptx::KernelInfo& kernel : program_.kernels()) {
    const bool is_specific = is_linker ? kernel.header.suffix == 'a' : gpu.has_specific_target;
    check_shared(kernel, is_specific ? gpu.shared_per_block_optin : arch::kSharedPerBlock,
                 is_linker ? CUDA_ERROR_INVALID_SOURCE : CUDA_ERROR_INVALID_PTX);
  }
}

void check_kernel(const ptx::KernelInfo& kernel) {
  if (kernel.header.suffix != 'a')
    check_shared(kernel, arch::kSharedPerBlock, CUDA_ERROR_INVALID_PTX);
}

std::optional<size_t> Code::kernel_index(std::string_view name) const {
  return look_up(kernels_, name);
}

std::optional<size_t> Code::variable_index(std::string_view name) const {
  return look_up(variables_, name);
}

const binary::KernelResources* Code::resources_of(std::string_view kernel) const {
  const std::optional<size_t> index = look_up(resources_, kernel);
  return index ? &cubin()->kernels[*index] : nullptr;
}

void check_link_input(const std::vector<ptx::Source>& earlier, std::vector<ptx::Source> input) {
  // Finding a double definition now means parsing everything again. A large link leaves that to
  // its last step.
  constexpr size_t kMostParsedAgain = 256 << 10;
  size_t size = 0;
  for (const ptx::Source& source : earlier) size += source.text.size();
  if (size <= kMostParsedAgain) input.insert(input.begin(), earlier.begin(), earlier.end());
  try {
    const ptx::Program program(input);
  } catch (const ptx::Error& error) {
    if (error.kind() != ptx::ErrorKind::UnresolvedSymbol) throw translate(error, true);
  }
}

}  // namespace softwarp::device
