// The first small allocation follows the context's own memory, so a stencil that loads the row
// above it, and drops the value, does not fault.
#include "common.h"

__global__ void peek(const char* at, char* to) { *to = *at; }

int main() {
  char* first = device_zeros<char>(1 << 20);
  LAUNCH(peek<<<1, 1>>>(first - 2048, first));
  LAUNCH(peek<<<1, 1>>>(first - (32 << 20), first));
}
