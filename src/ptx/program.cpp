#include "ptx/program.h"

#include <algorithm>
#include <cstring>

#include "ptx/link/grid_sync.h"
#include "ptx/link/linked.h"
#include "ptx/lower/kernel_lowering.h"
#include "ptx/lower/validation.h"

namespace softwarp::ptx {
namespace {

Linked parse_and_bind(std::vector<Source> sources) {
  const auto syncs_grid = [](const Source& source) {
    return source.text.find(kGridSyncPrefix) != std::string::npos;
  };
  if (std::ranges::any_of(sources, syncs_grid)) sources.push_back({std::string(kGridSyncPtx)});
  std::vector<std::unique_ptr<Module>> modules;
  for (Source& source : sources) {
    modules.push_back(parse(std::move(source)));
    lower::validate(*modules.back());
  }
  return bind_symbols(std::move(modules));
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

Program::Program(std::vector<Source> sources) {
  auto linked = std::make_shared<Linked>(parse_and_bind(std::move(sources)));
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

ir::Kernel Program::lower(size_t kernel) const { return lower::lower_kernel(*linked_, kernel); }

void check_partial_link(std::vector<Source> sources) { parse_and_bind(std::move(sources)); }

}  // namespace softwarp::ptx
