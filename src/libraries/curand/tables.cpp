#include "libraries/curand/tables.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <string>

#include "libraries/curand/library.h"
#include "support/host/pages.h"
#include "support/toolkits.h"

namespace softwarp::libraries::curand {
namespace {

void* open_original() {
  for (const std::string& toolkit : toolkit_folders()) {
    for (const char* folder : {"/lib64", "/lib", "/lib/x86_64-linux-gnu"}) {
      // By its own name, the dynamic linker would give us this library again. It knows a library
      // by the path that opened it, so the descriptor has to stay.
      const int file = open((toolkit + folder + "/libcurand.so.10").c_str(), O_RDONLY | O_CLOEXEC);
      if (file >= 0) return dlopen(host::path_of_descriptor(file).c_str(), RTLD_LAZY);
    }
  }
  return nullptr;
}

void* original(const char* function) {
  static void* const library = open_original();
  void* const found = library != nullptr ? dlsym(library, function) : nullptr;
  if (found == nullptr) {
    api::services::complain(
        "Sobol's sequences need the tables in NVIDIA's libcurand.so.10. Set CUDA_HOME to a toolkit "
        "that has it.");
    fail(CURAND_STATUS_INITIALIZATION_FAILED);
  }
  return found;
}

template <class Word, class... Arguments>
Word* table(const char* function, Arguments... arguments) {
  Word* words = nullptr;
  const int status =
      reinterpret_cast<int (*)(Word**, Arguments...)>(original(function))(&words, arguments...);
  require(status == CURAND_STATUS_SUCCESS, status);
  return words;
}

}  // namespace

template <class Word>
Word* direction_vectors(bool is_scrambled) {
  return sizeof(Word) == 4 ? table<Word>("curandGetDirectionVectors32",
                                         CURAND_DIRECTION_VECTORS_32_JOEKUO6 + is_scrambled)
                           : table<Word>("curandGetDirectionVectors64",
                                         CURAND_DIRECTION_VECTORS_64_JOEKUO6 + is_scrambled);
}

template <class Word>
Word* scramble_constants() {
  return table<Word>(sizeof(Word) == 4 ? "curandGetScrambleConstants32"
                                       : "curandGetScrambleConstants64");
}

template uint32_t* direction_vectors(bool);
template uint64_t* direction_vectors(bool);
template uint32_t* scramble_constants();
template uint64_t* scramble_constants();

SOFTWARP_ENTRY(curandGetDirectionVectors32, uint32_t** vectors, int set) {
  const bool is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6;
  require(is_scrambled || set == CURAND_DIRECTION_VECTORS_32_JOEKUO6);
  out(vectors) = direction_vectors<uint32_t>(is_scrambled);
}

SOFTWARP_ENTRY(curandGetDirectionVectors64, uint64_t** vectors, int set) {
  const bool is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6;
  require(is_scrambled || set == CURAND_DIRECTION_VECTORS_64_JOEKUO6);
  out(vectors) = direction_vectors<uint64_t>(is_scrambled);
}

SOFTWARP_ENTRY(curandGetScrambleConstants32, uint32_t** constants) {
  out(constants) = scramble_constants<uint32_t>();
}

SOFTWARP_ENTRY(curandGetScrambleConstants64, uint64_t** constants) {
  out(constants) = scramble_constants<uint64_t>();
}

}  // namespace softwarp::libraries::curand
