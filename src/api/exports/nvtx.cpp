// The library that NVTX_INJECTION64_PATH names under `softwarp check`. NVTX's headers load it at
// the program's first annotation.
extern "C" {

int softwarp_attach_to_nvtx(const void* extension);

// Ranges and marks stay the empty functions that they are without a tool.
[[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* /*get_table*/) { return 1; }

[[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(const void* extension) {
  return softwarp_attach_to_nvtx(extension);
}
}
