// What the auditor needs of its process. It has no C library: a second one would slow every start.
#pragma once

#include <cstddef>
#include <cstdint>

namespace softwarp::shim {

inline char** arguments;
inline char** environment;

inline long system_call(long number, const void* first, std::uintptr_t second,
                        std::uintptr_t third) {
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third)
               : "rcx", "r11", "memory");
  return number;
}

// What follows `prefix` in `text`, or null if it does not start so.
inline const char* after(const char* text, const char* prefix) {
  while (*prefix && *text == *prefix) ++text, ++prefix;
  return *prefix ? nullptr : text;
}

inline const char* variable(const char* name_and_equals) {
  for (char** entry = environment; *entry; ++entry) {
    if (const char* value = after(*entry, name_and_equals)) return value;
  }
  return "";
}

// Text that is cut short rather than overflow.
struct Text {
  char characters[4096];
  std::size_t size;

  void add(char character) {
    if (size + 1 < sizeof characters) characters[size++] = character;
    characters[size] = '\0';
  }
  void add(const char* text) {
    while (*text) add(*text++);
  }
};

}  // namespace softwarp::shim
