#include "ptx/program.h"

#include <algorithm>
#include <cstring>

#include "ptx/link/grid_sync.h"
#include "ptx/link/linked.h"
#include "ptx/load/load.h"
#include "ptx/lower/kernel_lowering.h"

namespace softwarp::ptx {
namespace {

bool syncs_grid(const std::unique_ptr<Module>& module) {
  return std::ranges::any_of(module->symbols, [](const Symbol& symbol) {
    return symbol.name.starts_with(kGridSyncPrefix);
  });
}

Linked load_and_bind(const std::vector<Source>& sources, const std::set<std::string>& provided) {
  std::vector<std::unique_ptr<Module>> modules;
  for (const Source& source : sources) modules.push_back(load_module(source));
  if (std::ranges::any_of(modules, syncs_grid)) modules.push_back(load_module({kGridSyncPtx}));
  return bind_symbols(std::move(modules), sources.size() == 1 && !sources[0].is_relocatable,
                      provided);
}

}  // namespace

std::vector<std::byte> Variable::initial_bytes(std::span<const uint64_t> addresses) const {
  std::vector<std::byte> bytes = initial;
  for (const Relocation& relocation : relocations) {
    const uint64_t bits = (addresses[relocation.variable] + relocation.addend) >> relocation.shift;
    std::memcpy(&bytes[relocation.offset], &bits, relocation.size);
  }
  return bytes;
}

Program::Program(const std::vector<Source>& sources, const std::set<std::string>& provided) {
  auto linked = std::make_shared<Linked>(load_and_bind(sources, provided));
  complete_link(*linked);
  linked_ = std::move(linked);
}

const std::vector<Header>& Program::headers() const { return linked_->headers; }
const std::vector<KernelInfo>& Program::kernels() const { return linked_->kernels; }
const std::vector<Variable>& Program::variables() const { return linked_->variables; }
uint32_t Program::constant_bank_size() const { return linked_->constant_bank_size; }

std::optional<size_t> Program::kernel_at(uint64_t address) const {
  const auto found = std::ranges::lower_bound(kernels(), address, {}, &KernelInfo::address);
  if (found == kernels().end() || found->address != address) return std::nullopt;
  return found - kernels().begin();
}

ir::Kernel Program::lower(size_t kernel, CodeMap* map) const {
  return lower::lower_kernel(*linked_, kernel, map);
}

Excerpt Program::excerpt_with(size_t kernel) const { return cut_excerpt(*linked_, kernel); }

}  // namespace softwarp::ptx
