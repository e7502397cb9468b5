// Prints cuBLAS's status and version, and the files of libraries that the process has mapped.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int cublasCreate_v2(void** handle) __attribute__((weak));
int cublasGetVersion_v2(void* handle, int* version) __attribute__((weak));

int main(int argc, char** argv) {
  int (*create)(void**) = cublasCreate_v2;
  int (*get_version)(void*, int*) = cublasGetVersion_v2;
  if (argc > 1) {
    void* library = dlopen(argv[1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    create = dlsym(library, "cublasCreate_v2");
    get_version = dlsym(library, "cublasGetVersion_v2");
  }
  void* handle = NULL;
  int version = 0;
  printf("%d ", create(&handle));
  get_version(handle, &version);
  printf("%d\n", version / 10000);

  char line[4096];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    if (strstr(line, " r-xp ") && strstr(line, "/libcu")) fputs(strchr(line, '/'), stdout);
  }
}
