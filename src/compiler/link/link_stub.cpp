#include "compiler/link/link_stub.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "compiler/error.h"

namespace softwarp::compiler {
namespace {

constexpr std::string_view kCommon = R"(
struct Wrapper { int magic, version; const void* fatbin; const void** inputs; };
typedef void (*Registration)(void**);
void** __cudaRegisterFatBinary(const struct Wrapper*);
void __cudaRegisterFatBinaryEnd(void**);
void __cudaUnregisterFatBinary(void**);
int atexit(void (*)(void));

__asm__(".pushsection .nv_fatbin,\"a\"\n.balign 8\nsoftwarp_linked_fatbin:\n"
        ".incbin \"" FATBIN "\"\n.popsection");
extern const char softwarp_linked_fatbin[] __attribute__((visibility("hidden")));

static const void* inputs[MODULES + 1];
static const struct Wrapper linked __attribute__((section(".nvFatBinSegment"), aligned(8))) = {
    0x466243b1, 2, softwarp_linked_fatbin, inputs};
static void** handle;

static void unregister(void) { __cudaUnregisterFatBinary(handle); }

static void add_module(const struct Wrapper* module, Registration registration) {
  static Registration registrations[MODULES];
  static int count;
  int index;
  inputs[count] = module->fatbin;
  registrations[count] = registration;
  if (++count < MODULES) return;
  handle = __cudaRegisterFatBinary(&linked);
  atexit(unregister);
  for (index = 0; index < MODULES; ++index) registrations[index](handle);
  __cudaRegisterFatBinaryEnd(handle);
}

/* Naming a module's wrapper draws it out of its archive, so that its constructor runs. */
#define MODULE(id) \
  extern const struct Wrapper __fatbinwrap##id; \
  static const char taken##id[] __attribute__((used, section("__nv_module_id"))) = "def " #id; \
  void __cudaRegisterLinkedBinary##id(Registration registration) { \
    add_module(&__fatbinwrap##id, registration); \
  }
)";

bool is_plain(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

}  // namespace

std::string link_stub_source(const Words& module_ids, const std::string& fatbin_path) {
  if (module_ids.empty()) return "typedef int no_relocatable_device_code;\n";
  std::string path;  // escaped for the assembler, and again for C
  for (const char c : fatbin_path) {
    path +=
        is_plain(c) ? std::string(1, c) : fmt::format("\\\\{:03o}", static_cast<unsigned char>(c));
  }
  std::string source = fmt::format("#define MODULES {}\n#define FATBIN \"{}\"\n{}",
                                   module_ids.size(), path, kCommon);
  for (const std::string& id : module_ids) {
    if (!std::ranges::all_of(id, is_plain))
      throw Error(fmt::format("'{}' is not the name of a device module", id));
    source += fmt::format("MODULE({})\n", id);
  }
  return source;
}

}  // namespace softwarp::compiler
