// When code is loaded, and so when its faults show. A module with no linker must be complete.
// nvcc: -arch=sm_90 -lcuda
#include <string>

#include "driver.h"

std::string ptx(const std::string& declarations, const std::string& body = "") {
  return ".version 8.0\n.target sm_90\n.address_size 64\n" + declarations +
         "\n.visible .entry k(.param .u64 out) {\n.reg .b32 r;\n.reg .b64 d;\n"
         "ld.param.u64 d, [out];\n" +
         body + "\nret;\n}\n";
}

void load(const char* label, const std::string& text) {
  CUmodule module;
  CUlibrary library;
  CUkernel kernel;
  printf("%s: module %s", label, result_name(cuModuleLoadData(&module, text.c_str())));
  const CUresult loaded =
      cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  printf(", library %s", result_name(loaded));
  if (loaded == CUDA_SUCCESS) {
    printf(", kernel %s", result_name(cuLibraryGetKernel(&kernel, library, "k")));
    printf(", unload %s", result_name(cuLibraryUnload(library)));
  }
  puts("");
}

int is_loaded(CUfunction function) {
  CUfunctionLoadingState state;
  MUST(cuFuncIsLoaded(&state, function));
  return state;
}

int main(int count, char** words) {
  if (count == 1) {
    for (const char* mode : {"LAZY", "eager"}) {
      setenv("CUDA_MODULE_LOADING", mode, 1);
      if (system(("'" + std::string(words[0]) + "' " + mode).c_str()) != 0) return 1;
    }
    return 0;
  }
  printf("-- %s\n", words[1]);
  use_primary_context();
  CUmoduleLoadingMode mode;
  MUST(cuModuleGetLoadingMode(&mode));
  SHOW(mode);

  CUmodule module;
  CUfunction functions[2], named;
  MUST(cuModuleLoadData(&module, ptx(".visible .entry other() { ret; }").c_str()));
  MUST(cuModuleEnumerateFunctions(functions, 2, module));
  SHOW(is_loaded(functions[0]) + is_loaded(functions[1]));
  MUST(cuModuleGetFunction(&named, module, "k"));
  SHOW(is_loaded(named));
  SHOW(is_loaded(functions[0]) + is_loaded(functions[1]));
  for (const CUfunction function : functions) MUST(cuFuncLoad(function));
  SHOW(is_loaded(functions[0]) + is_loaded(functions[1]));

  load("unknown instruction", ptx("", "frobnicate r;"));
  load("byte-order mark", "\xef\xbb\xbf" + ptx(""));
  load("comment outside ASCII", ptx("// \xc3\xa4"));
  load("end-of-file mark", ptx("") + "\x1a");
  load("32-bit address", ptx("", "ld.global.u32 r, [r]; st.global.u32 [d], r;"));
  load("unused declaration", ptx(".extern .func f();"));
  load("unreached call", ptx(".extern .func f(); .func g() { call f; }"));
  load("address in a table", ptx(".extern .func f(); .global .u64 t = f;"));
  load("prototype alone", ptx(".func f();"));
  load("extern variable", ptx(".extern .global .u32 x;", "st.global.u32 [x], 1;"));
  load("more shared memory than the GPU has",
       ptx(".shared .align 4 .b8 s[300000];", "st.volatile.shared.u32 [s], 1;"));
}
