// A public symbol is a few instructions that jump through the core library's Entry
// (api/entry/entry.h), or to softwarp_missing if it has none. Jumping keeps the arguments and the
// return address.
#pragma once

#define SOFTWARP_STUB_BEGIN(symbol) \
  ".pushsection .text\n"            \
  ".globl " symbol                  \
  "\n"                              \
  ".type " symbol                   \
  ", @function\n"                   \
  ".p2align 4\n" symbol ":\n"

// `offset` chooses the Entry's member.
#define SOFTWARP_STUB_TRY(entry, offset) \
  ".weak softwarp_" entry                \
  "\n"                                   \
  "mov softwarp_" entry                  \
  "@GOTPCREL(%rip), %rax\n"              \
  "test %rax, %rax\n"                    \
  "jz 1f\n"                              \
  "jmp *" offset                         \
  "(%rax)\n"                             \
  "1:\n"

#define SOFTWARP_STUB_FAIL(symbol, name, handler) \
  "lea 2f(%rip), %rdi\n"                          \
  "jmp " handler                                  \
  "\n"                                            \
  ".size " symbol ", . - " symbol                 \
  "\n"                                            \
  "2: .asciz \"" name                             \
  "\"\n"                                          \
  ".popsection\n"

#define SOFTWARP_STUB_END(symbol, name) SOFTWARP_STUB_FAIL(symbol, name, "softwarp_missing@PLT")
