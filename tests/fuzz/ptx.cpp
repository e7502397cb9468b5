// Any text either fails to load with a ptx::Error, or lowers to kernels that are well formed.
#include <cstdio>
#include <cstdlib>

#include "ptx/program.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp;
  // A zero byte starts another source, to be linked with those before.
  std::vector<ptx::Source> sources(1);
  for (const uint8_t byte : std::span(data, size)) {
    if (byte == 0) {
      sources.emplace_back();
    } else {
      sources.back().text += static_cast<char>(byte);
    }
  }
  try {
    const ptx::Program program(std::move(sources));
    const std::vector<uint64_t> addresses(program.variables().size());
    for (const ptx::Variable& variable : program.variables()) variable.initial_bytes(addresses);
    for (size_t index = 0; index < program.kernels().size(); ++index) {
      const ir::Kernel kernel = program.lower(index);
      if (const std::string fault = verify(kernel); !fault.empty()) {
        std::fprintf(stderr, "%s\n", fault.c_str());
        std::abort();
      }
      ptx::estimate_registers(kernel, program.kernels()[index].bounds);
    }
  } catch (const ptx::Error&) {
    return 0;
  }
  return 0;
}
