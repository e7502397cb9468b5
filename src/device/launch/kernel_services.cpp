#include "device/launch/kernel_services.h"

#include "device/base/kernel_output.h"
#include "device/memory/heap.h"
#include "device/memory/virtual_memory.h"
#include "device/module/module_context.h"
#include "device/nested/runtime.h"
#include "device/texture/texture.h"

namespace softwarp::device {

KernelServices::KernelServices(const Grid& grid, DeviceRuntime& runtime, Branches& branches)
    : context_(grid.function->module().context()),
      references_(grid.references.get()),
      runtime_(runtime),
      branches_(branches) {
  virtual_memory::refresh_multicast_objects();
}

void KernelServices::print(std::string_view text) {
  context_.output().print(text, context_.limit(CU_LIMIT_PRINTF_FIFO_SIZE));
}

void KernelServices::print_assertion(std::string_view text) {
  context_.output().print_assertion(text);
}

uint64_t KernelServices::allocate(uint64_t size, uint64_t alignment) {
  try {
    return context_.heap().allocate(size, alignment);
  } catch (const Error&) {  // the card has no room for the heap
    return 0;
  }
}

bool KernelServices::release(uint64_t address) {
  const auto allocation = memory::find(address);
  return allocation && allocation->kind == MemoryKind::Heap && context_.heap().release(address);
}

uint64_t KernelServices::call_runtime(const engine::WarpCall& call, uint32_t lane) {
  return runtime_.call(call, lane);
}

const engine::Texture* KernelServices::texture(uint64_t handle) {
  if (references_ != nullptr) {
    const auto found = references_->find(handle);
    if (found != references_->end()) return &found->second;
  }
  return find_texture(handle);
}

uint64_t KernelServices::multicast_member(uint64_t address, uint32_t index) {
  return virtual_memory::multicast_member(address, index, context_.device().ordinal());
}

}  // namespace softwarp::device
