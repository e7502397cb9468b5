// LLVM's libraries call arc4random, which glibc has only from 2.36 on. Programs that link them get
// this one by the linker's --wrap, and so start on 2.35.
#include <sys/random.h>

#include <cstdint>

extern "C" std::uint32_t random_word() __asm__("__wrap_arc4random");

std::uint32_t random_word() {
  std::uint32_t word = 0;
  getentropy(&word, sizeof word);
  return word;
}
