// A stand-in has the name and the symbols of one of NVIDIA's libraries. Each symbol jumps through
// its entry's pointer (entry.h): NAME_soN's in version N of the library if there is one, or NAME's.
// CMake defines SOFTWARP_SO_VERSION, SOFTWARP_STATUS and SOFTWARP_REFUSAL, and lists the names.
#pragma once

#include "api/exports/stub.h"

extern "C" {
int softwarp_missing_from_library(const char* name, const char* refusal, int status);

[[gnu::used]] static int missing(const char* name) asm("missing");
static int missing(const char* name) {
  return softwarp_missing_from_library(name, SOFTWARP_REFUSAL, SOFTWARP_STATUS);
}
}

#define SOFTWARP_NAME(name)                                                              \
  asm(SOFTWARP_STUB_BEGIN(#name) SOFTWARP_STUB_TRY(#name "_so" SOFTWARP_SO_VERSION, "0") \
          SOFTWARP_STUB_TRY(#name, "0") SOFTWARP_STUB_FAIL(#name, #name, "missing"));
