// Any text either fails to load with a ptx::Error, or lowers to kernels that are well formed.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "ptx/program.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Most changes to bytes end in the lexer. This replaces a modifier, an operand or a statement with
// one of its kind, from the same input or an earlier one.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  constexpr const char* kSeparators[] = {" \n.,;[]{}()|", " \n,;[]{}()|", ",;\n", ";\n"};
  static std::string remembered[std::size(kSeparators)][512];
  std::minstd_rand random(seed);
  if (size == 0 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);

  std::string text(data, data + size);
  const size_t kind = random() % std::size(kSeparators);
  const size_t header = std::min(text.find('{'), size - 1) * (random() % 8 == 0 ? 0 : 1);
  const auto pick = [&] {
    const size_t start =
        text.find_last_of(kSeparators[kind], header + random() % (size - header)) + 1;
    return std::pair(start, std::min(text.find_first_of(kSeparators[kind], start), size) - start);
  };
  const auto [source, source_size] = pick();
  std::string piece = text.substr(source, source_size);
  if (random() % 2 == 0) std::swap(piece, remembered[kind][random() % std::size(remembered[kind])]);
  const auto [target, target_size] = pick();
  text.replace(target, target_size, piece);
  return text.copy(reinterpret_cast<char*>(data), max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp;
  // A zero byte starts another source, to be linked with those before.
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::vector<ptx::Source> sources;
  for (size_t start = 0; start <= size; start += sources.back().text.size() + 1)
    sources.push_back({bytes.substr(start, bytes.find('\0', start) - start)});
  try {
    const ptx::Program program(sources);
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
