// Named in LD_AUDIT, so the dynamic linker asks here before it looks for any library. One of
// NVIDIA's that we stand in for becomes ours, however it is named and whether or not it exists.
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/audit/process.h"

namespace softwarp::shim {
namespace {

// The dynamic linker holds its lock while it calls us.
Text path;
std::size_t folder_size;

[[gnu::constructor]] void start(int, char** argv, char** envp) {
  arguments = argv;
  environment = envp;
  for (const char* next = variable("LD_AUDIT="); *next; ++next) {
    if (after(next, "libsoftwarp_audit.so")) break;
    if (*next == ':')
      path.size = 0;
    else
      path.add(*next);
  }
  folder_size = path.size;
}

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Ours for "/any/folder/libcublas.so.12.9.1.4", or "libcublas-0f1e2d3c.so.12" as wheels rename it.
const char* stand_in_for(const char* name) {
  for (const char* next = name; *next; ++next) {
    if (*next == '/') name = next + 1;
  }
  // The driver and the runtime are the shim's business.
  const bool may_be_ours =
      after(name, "libcu") || after(name, "libnccl") || after(name, "libnvshmem");
  if (!may_be_ours || after(name, "libcuda")) return nullptr;
  path.size = folder_size;
  while (*name && *name != '.' && *name != '-') path.add(*name++);
  while (*name && *name != '.') ++name;
  const char* version = after(name, ".so");
  if (!version) return nullptr;
  path.add(".so");
  if (*version == '.') {
    do path.add(*version++);
    while (is_digit(*version));
  }
  return system_call(SYS_access, path.characters, R_OK, 0) == 0 ? path.characters : nullptr;
}

}  // namespace
}  // namespace softwarp::shim

extern "C" [[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

extern "C" [[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t*,
                                                             unsigned stage) {
  const char* ours = stage == LA_SER_ORIG ? softwarp::shim::stand_in_for(name) : nullptr;
  return const_cast<char*>(ours ? ours : name);
}
