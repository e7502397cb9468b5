// libcuda.so.1
#include "api/exports/stub.h"

#define SOFTWARP_STUB(symbol, name, offset) \
  asm(SOFTWARP_STUB_BEGIN(symbol) SOFTWARP_STUB_TRY(name, offset) SOFTWARP_STUB_END(symbol, name));
#define SOFTWARP_NAME(name, version) SOFTWARP_STUB(#name, #name, "0")
#define SOFTWARP_TWIN(name, suffix) SOFTWARP_STUB(#name #suffix, #name, "8")
#include "api/exports/driver.inc"
