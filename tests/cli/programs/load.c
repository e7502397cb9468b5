// Opens and closes a library twice.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** words) {
  for (int round = 0; round < 2 && count == 2; ++round) {
    void* library = dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND);
    int (*answer)(void) = (int (*)(void))dlsym(library, "answer");
    printf("%d\n", answer());
    dlclose(library);
  }
}
