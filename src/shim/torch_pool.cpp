// Tells the checker of each block that PyTorch's caching allocator gives out and takes back.
//
// The allocator reports both to PyTorch's profiler, by a function of another library, so that
// import is pointed here. It reports the rounded size; the true one is caught on the way in, in the
// virtual function c10::Allocator::allocate. Python's own hooks would need its global lock, under
// the allocator's.
#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "shim/image.h"

namespace softwarp::shim {
namespace {

constexpr char kReport[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr char kAllocator[] = "_ZN3c104cuda20CUDACachingAllocator9allocatorE";
constexpr int kAllocateSlot = 2;  // after the two destructors

using Take = void(const void* block, std::size_t size);
using GiveBack = void(const void* block);
using Report = void(void* block, std::int64_t change, std::size_t, std::size_t, std::uint16_t);
using Allocate = void*(void* result, void* allocator, std::size_t size);

Take* take;
GiveBack* give_back;
Report* real_report;
Allocate* real_allocate;
thread_local std::size_t asked_size;

void* allocate(void* result, void* allocator, std::size_t size) {
  asked_size = size;
  return real_allocate(result, allocator, size);
}

void report(void* block, std::int64_t change, std::size_t allocated, std::size_t reserved,
            std::uint16_t device) {
  if (change > 0) {
    // Workspaces come by another way, and are taken whole.
    const std::size_t whole = change, asked = std::exchange(asked_size, 0);
    take(block, asked != 0 && asked < whole ? asked : whole);
  } else {
    give_back(block);
  }
  real_report(block, change, allocated, reserved, device);
}

int hook(dl_phdr_info* info, std::size_t, void* table) {
  if (!std::strstr(info->dlpi_name, "libc10_cuda")) return 0;
  const Image image(*info);
  std::uintptr_t& entry = static_cast<std::uintptr_t*>(table)[kAllocateSlot];
  real_allocate = reinterpret_cast<Allocate*>(entry);
  image.overwrite(entry, reinterpret_cast<std::uintptr_t>(allocate));
  bool is_hooked = false;
  image.for_each_import([&](const char* name, std::uintptr_t& slot) {
    if (std::strcmp(name, kReport) != 0) return;
    image.overwrite(slot, reinterpret_cast<std::uintptr_t>(report));
    is_hooked = slot == reinterpret_cast<std::uintptr_t>(report);
  });
  return is_hooked;
}

}  // namespace

// Once. `library` is a handle of libc10_cuda. False if this PyTorch is not as described above.
extern "C" [[gnu::visibility("default")]] bool softwarp_watch_torch_pool(void* library, Take* taken,
                                                                         GiveBack* given_back) {
  take = taken;
  give_back = given_back;
  real_report = reinterpret_cast<Report*>(dlsym(library, kReport));
  void** const* const allocator = static_cast<void***>(dlsym(library, kAllocator));
  return real_report && allocator && *allocator && dl_iterate_phdr(hook, **allocator) != 0;
}

}  // namespace softwarp::shim
