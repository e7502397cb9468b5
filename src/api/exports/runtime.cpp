// libcudart.so.12 and libcudart.so.13, as SOFTWARP_RUNTIME_MAJOR says.
#include "api/exports/stub.h"

#if SOFTWARP_RUNTIME_MAJOR == 12
#define SOFTWARP_ENTRIES(name, offset) \
  SOFTWARP_STUB_TRY(name "_cuda12", offset) SOFTWARP_STUB_TRY(name, offset)
#else
#define SOFTWARP_ENTRIES(name, offset) SOFTWARP_STUB_TRY(name, offset)
#endif

#define SOFTWARP_STUB(symbol, name, offset) \
  asm(SOFTWARP_STUB_BEGIN(symbol) SOFTWARP_ENTRIES(name, offset) SOFTWARP_STUB_END(symbol, name));
#define SOFTWARP_NAME(name) SOFTWARP_STUB(#name, #name, "0")
#define SOFTWARP_TWIN(name, suffix) SOFTWARP_STUB(#name #suffix, #name, "8")
#include "api/exports/runtime.inc"

extern "C" void softwarp_note_runtime(int major);

[[gnu::constructor]] static void announce() { softwarp_note_runtime(SOFTWARP_RUNTIME_MAJOR); }
