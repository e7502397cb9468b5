// What glibc has gained since 2.28, and we or the archives that we link use.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Weak, since libsoftwarp_io.so has its own of some.
#define FALLBACK __attribute__((weak, visibility("hidden")))

FALLBACK char __libc_single_threaded = 0;

FALLBACK pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

enum { kStatVersion = 1 };
int __xstat(int, const char*, void*);
int __lxstat(int, const char*, void*);
int __fxstat(int, int, void*);

FALLBACK int stat(const char* path, struct stat* to) { return __xstat(kStatVersion, path, to); }
FALLBACK int lstat(const char* path, struct stat* to) { return __lxstat(kStatVersion, path, to); }
FALLBACK int fstat(int file, struct stat* to) { return __fxstat(kStatVersion, file, to); }
FALLBACK int fstat64(int file, struct stat64* to) { return __fxstat(kStatVersion, file, to); }

FALLBACK uint32_t arc4random(void) {
  uint32_t word = 0;
  getentropy(&word, sizeof word);
  return word;
}

// LLVM asks only for its statistics.
FALLBACK struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }

FALLBACK int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                    clockid_t clock, const struct timespec* deadline) {
  const long long second = 1000000000;
  struct timespec now, real;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &real);
  const long long nanoseconds = second + real.tv_nsec + deadline->tv_nsec - now.tv_nsec;
  real.tv_sec += deadline->tv_sec - now.tv_sec - 1 + nanoseconds / second;
  real.tv_nsec = nanoseconds % second;
  return pthread_cond_timedwait(condition, mutex, &real);
}

struct Search {
  ElfW(Addr) address;
  struct dl_find_object* found;
};

static int examine(struct dl_phdr_info* object, size_t size, void* data) {
  (void)size;
  const struct Search* search = data;
  ElfW(Addr) start = -1, end = 0, frames = 0, dynamic = 0;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    const ElfW(Addr) first = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_EH_FRAME) frames = first;
    if (segment->p_type == PT_DYNAMIC) dynamic = first;
    if (segment->p_type != PT_LOAD) continue;
    if (first < start) start = first;
    if (first + segment->p_memsz > end) end = first + segment->p_memsz;
  }
  if (search->address < start || search->address >= end) return 0;
  struct link_map* map = _r_debug.r_map;
  while (map && (ElfW(Addr))map->l_ld != dynamic) map = map->l_next;
  *search->found = (struct dl_find_object){.dlfo_map_start = (void*)start,
                                           .dlfo_map_end = (void*)end,
                                           .dlfo_link_map = map,
                                           .dlfo_eh_frame = (void*)frames};
  return 1;
}

FALLBACK int _dl_find_object(void* address, struct dl_find_object* found) {
  struct Search search = {(ElfW(Addr))address, found};
  return dl_iterate_phdr(examine, &search) ? 0 : -1;
}
