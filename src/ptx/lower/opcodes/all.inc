// Every instruction of PTX, by family.
//   SOFTWARP_INSTRUCTION(name, function, least sm, least version): lower::function lowers it.
// A name may have dots; the longest that starts an opcode wins. Rows may share a function.
#include "ptx/lower/opcodes/arithmetic.inc"
#include "ptx/lower/opcodes/asynchronous.inc"
#include "ptx/lower/opcodes/core.inc"
#include "ptx/lower/opcodes/matrix.inc"
#include "ptx/lower/opcodes/texture.inc"
