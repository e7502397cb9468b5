// With an auditor, glibc sizes the static thread-local storage before it has seen the program's
// libraries, and one that needs much of it (jemalloc, ThreadSanitizer) cannot load. None of the
// program has run by then, so the process starts again with a tunable that reserves enough.
#include <link.h>
#include <sys/syscall.h>

#include "shim/audit/process.h"

namespace softwarp::shim {
namespace {

constexpr char kTunables[] = "GLIBC_TUNABLES=";
constexpr char kReserve[] = "glibc.rtld.optional_static_tls=";
constexpr std::size_t kDefaultReserve = 512;

bool has_started;
bool program_imports_storage;  // which makes that of the library static too
std::size_t needed;

std::uintptr_t dynamic_value(const link_map& object, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = object.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

bool imports_storage(const link_map& program) {
  const std::uintptr_t table = dynamic_value(program, DT_RELA);
  const auto* relocations =
      reinterpret_cast<const Elf64_Rela*>(table < program.l_addr ? program.l_addr + table : table);
  const std::size_t count = dynamic_value(program, DT_RELASZ) / sizeof(Elf64_Rela);
  for (std::size_t i = dynamic_value(program, DT_RELACOUNT); i < count; ++i) {
    if (ELF64_R_TYPE(relocations[i].r_info) == R_X86_64_TPOFF64) return true;
  }
  return false;
}

std::size_t storage_of(const link_map& library) {
  // A library that was linked for an address of its own does not start at l_addr.
  if (library.l_addr == 0 || *library.l_name == '\0') return 0;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(library.l_addr);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(library.l_addr + header.e_phoff);
  for (int i = 0; i < header.e_phnum; ++i) {
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  }
  return 0;
}

std::size_t reserved() {
  std::size_t bytes = kDefaultReserve;
  for (const char* next = variable(kTunables); *next; ++next) {
    const char* digit = after(next, kReserve);
    if (!digit) continue;
    for (bytes = 0; *digit >= '0' && *digit <= '9'; ++digit) bytes = 10 * bytes + (*digit - '0');
  }
  return bytes;
}

void add_number(Text& text, std::size_t number) {
  if (number >= 10) add_number(text, number / 10);
  text.add(static_cast<char>('0' + number % 10));
}

void start_again(std::size_t reserve) {
  static Text tunables, program;
  std::size_t count = 0;
  while (environment[count]) ++count;
  // If the dynamic linker is itself the program, its own arguments are gone.
  for (auto* entry = reinterpret_cast<Elf64_auxv_t*>(environment + count + 1); entry->a_type;
       ++entry) {
    if (entry->a_type == AT_BASE && entry->a_un.a_val == 0) return;
  }
  tunables.size = 0;
  tunables.add(kTunables);
  tunables.add(variable(kTunables));
  if (*variable(kTunables)) tunables.add(':');
  tunables.add(kReserve);
  add_number(tunables, reserve);
  if (tunables.size + 1 == sizeof tunables.characters) return;

  auto** entries = static_cast<char**>(__builtin_alloca((count + 2) * sizeof(char*)));
  char** last = entries;
  for (std::size_t i = 0; i < count; ++i) {
    if (!after(environment[i], kTunables)) *last++ = environment[i];
  }
  *last++ = tunables.characters;
  *last = nullptr;
  const auto word = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  system_call(SYS_readlink, "/proc/self/exe", word(program.characters),
              sizeof program.characters - 1);
  system_call(SYS_execve, program.characters, word(arguments), word(entries));
}

void opened(const link_map& object) {
  if (has_started) return;
  if (*object.l_name == '\0') program_imports_storage |= imports_storage(object);
  if (!program_imports_storage && (dynamic_value(object, DT_FLAGS) & DF_STATIC_TLS) == 0) return;
  needed += storage_of(object);
  // glibc keeps more than twice the default again for libraries that are opened later.
  if (needed > reserved() + kDefaultReserve) start_again(needed + 2 * kDefaultReserve);
}

}  // namespace
}  // namespace softwarp::shim

extern "C" [[gnu::visibility("default")]] unsigned la_objopen(link_map* object, Lmid_t,
                                                              uintptr_t*) {
  softwarp::shim::opened(*object);
  return 0;
}

extern "C" [[gnu::visibility("default")]] void la_activity(uintptr_t*, unsigned state) {
  if (state == LA_ACT_CONSISTENT) softwarp::shim::has_started = true;
}
