#include "shim/static_libraries.h"

#include <cstdio>
#include <cstring>
#include <iterator>

namespace softwarp::shim {
namespace {

struct Library {
  const char* title;
  const char* name;
  const char* function;  // one that every static link of it holds
};

constexpr Library kLibraries[] = {
    {"cuBLAS", "cublas", "cublasCreate_v2"},      {"cuBLASLt", "cublasLt", "cublasLtCreate"},
    {"cuFFT", "cufft", "cufftDestroy"},           {"cuRAND", "curand", "curandCreateGenerator"},
    {"cuSOLVER", "cusolver", "cusolverDnCreate"}, {"cuSPARSE", "cusparse", "cusparseCreate"},
    {"NCCL", "nccl", "ncclCommDestroy"},
};

}  // namespace

void report_static_libraries(const char* path, const SymbolTable& table) {
  bool holds[std::size(kLibraries)] = {};
  bool holds_any = false;
  for (const Elf64_Sym& symbol : table.symbols()) {
    const char* name = table.function_name(symbol);
    if (name[0] != 'c' && name[0] != 'n') continue;
    for (std::size_t i = 0; i < std::size(kLibraries); ++i) {
      if (std::strcmp(name, kLibraries[i].function) == 0) holds_any = holds[i] = true;
    }
  }
  if (!holds_any) return;
  // JAX and TensorFlow define these names as trampolines, which open the shared library.
  for (const Elf64_Sym& symbol : table.symbols()) {
    if (std::strstr(table.function_name(symbol), "_tramp_resolve")) return;
  }
  for (std::size_t i = 0; i < std::size(kLibraries); ++i) {
    if (!holds[i]) continue;
    const auto [title, name, function] = kLibraries[i];
    std::fprintf(stderr,
                 "softwarp: %s holds a static copy of %s, whose calls cannot run here. Link it "
                 "with -l%s instead of -l%s_static.\n",
                 path, title, name, name);
  }
}

}  // namespace softwarp::shim
