// Sends a program's CUDA calls to Softwarp where the search for libraries does not: into a static
// runtime, or into a library of NVIDIA's that was found through an RPATH or by its full path. Each
// of their public functions is overwritten with a jump to ours, before any constructor can call it.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "shim/compilers.h"
#include "shim/static_libraries.h"
#include "shim/symbol_table.h"

namespace softwarp::shim {
namespace {

// Every public function starts on such a boundary, so even the shortest has room for a jump.
constexpr std::uintptr_t kFunctionAlignment = 16;

struct [[gnu::packed]] Jump {
  std::uint8_t move_to_rax[2] = {0x48, 0xb8};
  void* target = nullptr;
  std::uint8_t jump_to_rax[2] = {0xff, 0xe0};
};
static_assert(sizeof(Jump) <= kFunctionAlignment);

bool starts_with(const char* text, const char* prefix) {
  return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

const char* base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const link_map* object_at(const void* address) {
  // dladdr would search the object's symbols too, which is slow in a large library.
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

const link_map* own_object() { return object_at(reinterpret_cast<void*>(&own_object)); }

int folder_length(const char* path) { return static_cast<int>(base_name(path) - path); }

bool is_ours(const char* path) {
  const char* own = own_object()->l_name;
  return folder_length(path) == folder_length(own) &&
         std::strncmp(path, own, folder_length(own)) == 0;
}

[[noreturn]] void give_up(const char* path, const char* reason) {
  std::fprintf(stderr, "softwarp: cannot redirect the CUDA calls of %s: %s\n", path, reason);
  _exit(127);
}

void* open_ours(const char* library, const char* for_path) {
  const char* own = own_object()->l_name;
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s%s", folder_length(own), own, library);
  void* handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!handle) give_up(for_path, dlerror());
  return handle;
}

bool is_public_name(const char* name) {
  return starts_with(name, "cu") || starts_with(name, "__cuda") || starts_with(name, "nvml") ||
         starts_with(name, "nccl");
}

void redirect(const link_map& object, const char* path, const SymbolTable& table,
              const char* library) {
  void* const ours = open_ours(library, path);
  const auto for_each_function = [&](auto visit) {
    for (const Elf64_Sym& symbol : table.symbols()) {
      const char* name = table.function_name(symbol);
      const bool has_room =
          symbol.st_size >= sizeof(Jump) || symbol.st_value % kFunctionAlignment == 0;
      if (!is_public_name(name) || !has_room) continue;
      if (void* target = dlsym(ours, name)) visit(object.l_addr + symbol.st_value, target);
    }
  };

  std::uintptr_t first = UINTPTR_MAX;
  std::uintptr_t last = 0;
  for_each_function([&](std::uintptr_t address, void*) {
    first = address < first ? address : first;
    last = address > last ? address : last;
  });
  if (last == 0) return;
  first -= first % getpagesize();
  const auto protect = [&](int access) {
    if (mprotect(reinterpret_cast<void*>(first), last + sizeof(Jump) - first, access) != 0)
      give_up(path, "this system forbids changing code; build it with `--cudart shared`");
  };
  // The pages stay executable, since the program's own code may share them.
  protect(PROT_READ | PROT_WRITE | PROT_EXEC);
  for_each_function([](std::uintptr_t address, void* target) {
    *reinterpret_cast<Jump*>(address) = {.target = target};
  });
  protect(PROT_READ | PROT_EXEC);
  dlerror();  // leave no failed look-up for the program to find
}

// A runtime's version shows in its names: 12 dropped texture references, and 13 the _v2 names.
void redirect_runtime(const link_map& object, const char* path, const SymbolTable& table) {
  if (!table.find_function("__cudaRegisterFatBinary") || !table.find_function("cudaMalloc")) return;
  if (table.find_function("cudaBindTexture")) {
    std::fprintf(stderr,
                 "softwarp: %s holds the runtime of CUDA 11 or older, which Softwarp cannot "
                 "replace; rebuild it with CUDA 12 or 13\n",
                 path);
    return;
  }
  const bool is_12 = table.find_function("cudaGetDeviceProperties_v2");
  redirect(object, path, table, is_12 ? "libcudart.so.12" : "libcudart.so.13");
}

// Where softwarp.activate() has loaded us there is no auditor, which would have swapped this one.
bool has_stand_in(const char* file) {
  if (starts_with(file, "libcudart") ||
      !(starts_with(file, "libcu") || starts_with(file, "libnccl")))
    return false;
  const char* own = own_object()->l_name;
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s%s", folder_length(own), own, file);
  return access(path, R_OK) == 0;
}

// Runs again those constructors by which nvcc's objects register their kernels. Those of a device
// link count their calls, and cannot be run twice.
void register_again(const link_map& object) {
  const SymbolTable table(object.l_name, SHT_SYMTAB);
  for (const Elf64_Sym& symbol : table.symbols()) {
    if (starts_with(table.function_name(symbol), "__cudaRegisterLinkedBinary")) return;
  }
  for (const Elf64_Sym& symbol : table.symbols()) {
    if (std::strcmp(table.function_name(symbol), "_ZL24__sti____cudaRegisterAllv") == 0)
      reinterpret_cast<void (*)()>(object.l_addr + symbol.st_value)();
  }
}

void examine(const link_map& object) {
  const char* path = *object.l_name ? object.l_name : "/proc/self/exe";
  if (is_ours(path)) return;
  const int saved_errno = errno;
  const char* file = base_name(path);
  if (starts_with(file, "libcuda.so"))
    redirect(object, path, SymbolTable(path, SHT_DYNSYM), "libcuda.so.1");
  else if (starts_with(file, "libnvidia-ml.so"))
    redirect(object, path, SymbolTable(path, SHT_DYNSYM), "libnvidia-ml.so.1");
  else if (starts_with(file, "libnvrtc") || starts_with(file, "libnvJitLink"))
    add_line_information(object, path);
  else if (has_stand_in(file))
    redirect(object, path, SymbolTable(path, SHT_DYNSYM), file);
  else {
    const SymbolTable table(path, starts_with(file, "libcudart") ? SHT_DYNSYM : SHT_SYMTAB);
    redirect_runtime(object, path, table);
    report_static_libraries(*object.l_name ? path : program_invocation_name, table);
  }
  errno = saved_errno;
}

// A program built with -pg has a __gmon_start__ of its own, which hides ours.
[[gnu::constructor]] void examine_profiled_program() {
  if (object_at(dlsym(RTLD_DEFAULT, "__gmon_start__")) != own_object()) examine(*_r_debug.r_map);
}

}  // namespace
}  // namespace softwarp::shim

// Each object's _init calls this, if it exists, after relocation and before the constructors.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  if (const link_map* caller = softwarp::shim::object_at(__builtin_return_address(0)))
    softwarp::shim::examine(*caller);
}

// For a process that has opened this library late: does the same for what it had loaded before.
extern "C" [[gnu::visibility("default")]] void softwarp_adopt_process() {
  using namespace softwarp::shim;
  const link_map* const own = own_object();
  for (const link_map* object = own->l_prev; object; object = object->l_prev) examine(*object);
  for (const link_map* object = own->l_prev; object; object = object->l_prev)
    register_again(*object);
}

// AddressSanitizer wants to be the first library, for fear of a rival malloc. There is none here.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
