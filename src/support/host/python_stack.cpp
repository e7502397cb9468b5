// Clients call CUDA without Python's global lock and with locks of their own, so to take it here
// could deadlock. A thread's frames stand still while it is in C code, so they are read directly,
// as sampling profilers do, and only by functions that neither allocate nor count references.
#include "support/host/python_stack.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>
#include <mutex>
#include <optional>
#include <set>

#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::host {
namespace {

constexpr std::size_t kMaxFrames = 8;
constexpr int kNone = -1;

// Offsets in PyThreadState, _PyCFrame, the frame and PyCodeObject, from each version's headers.
struct Layout {
  std::string_view version;
  int top, top_in_c_frame;
  int previous, code, instruction;
  int file, name, bytecode;
};

constexpr Layout kLayouts[] = {
    {"3.10.", 24, kNone, 24, 32, 96, 104, 112, kNone},
    {"3.11.", 56, 8, 48, 32, 56, 112, 120, 184},
    {"3.12.", 56, 0, 8, 0, 56, 112, 120, 192},
    {"3.13.", 72, kNone, 8, 0, 56, 112, 120, 200},
    {"3.14.", 72, kNone, 8, 0, 56, 112, 120, 208},
    {"3.15.", 72, kNone, 8, 0, 56, 112, 120, 208},
};

using Pointer = const char*;

template <class T = Pointer>
T field(Pointer object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

template <class T>
T* symbol(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

struct Interpreter {
  Layout layout;
  int (*is_initialized)() = symbol<int()>("Py_IsInitialized");
  Pointer (*this_thread)() = symbol<Pointer()>("PyGILState_GetThisThreadState");
  int (*line_of)(Pointer, int) = symbol<int(Pointer, int)>("PyCode_Addr2Line");
  long (*length_of)(Pointer) = symbol<long(Pointer)>("PyUnicode_GetLength");
  void* (*characters_of)(Pointer, char32_t*, long,
                         int) = symbol<void*(Pointer, char32_t*, long, int)>("PyUnicode_AsUCS4");
  Pointer code_type = symbol<const char>("PyCode_Type");
  dl_find_object extent{};

  std::string text_of(Pointer object) const;
  std::optional<PythonFrame> describe(Pointer frame, bool may_be_packages) const;
};

const Interpreter* find_interpreter() {
  auto* const get_version = symbol<const char*()>("Py_GetVersion");
  dlerror();
  if (get_version == nullptr) return nullptr;
  const std::string_view version = get_version();
  for (const Layout& layout : kLayouts) {
    if (!version.starts_with(layout.version) || contains(version, "free-threading")) continue;
    auto* const found = new Interpreter{layout};
    _dl_find_object(reinterpret_cast<void*>(found->line_of), &found->extent);
    return found;
  }
  return nullptr;
}

// dlsym takes the loader's lock, which is safe to do while this library is being loaded.
const Interpreter* const interpreter = find_interpreter();

// As UTF-8. Python holds a path's other bytes as surrogates.
std::string Interpreter::text_of(Pointer object) const {
  std::u32string characters(length_of(object), 0);
  characters_of(object, characters.data(), std::ssize(characters), 0);
  std::string text;
  for (const char32_t character : characters) {
    const bool is_byte = character < 0x80 || (character >= 0xdc80 && character <= 0xdcff);
    int more = is_byte ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>(is_byte ? character : 0xff80 >> more | character >> 6 * more);
    while (more-- > 0) text += static_cast<char>(0x80 | (character >> 6 * more & 0x3f));
  }
  return text;
}

// Nothing for the frames that the interpreter adds for itself.
std::optional<PythonFrame> Interpreter::describe(Pointer frame, bool may_be_packages) const {
  constexpr std::uintptr_t kTags = 7;
  constexpr int kType = 8, kInstructionSize = 2;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto code = reinterpret_cast<Pointer>(field<std::uintptr_t>(frame, layout.code) & ~kTags);
  if (code == nullptr || field(code, kType) != code_type) return std::nullopt;
  PythonFrame found{.file = text_of(field(code, layout.file))};
  if (found.file == "<shim>" || found.file.starts_with("<frozen ")) return std::nullopt;
  if (!may_be_packages && is_system_source(found.file)) return std::nullopt;
  const long offset = layout.bytecode == kNone
                          ? long{field<int>(frame, layout.instruction)} * kInstructionSize
                          : field(frame, layout.instruction) - (code + layout.bytecode);
  const int line = line_of(code, static_cast<int>(offset));
  if (line <= 0) return std::nullopt;
  found.line = line;
  found.function = text_of(field(code, layout.name));
  return found;
}

const PythonFrame* intern(PythonFrame frame) {
  static auto& mutex = *new std::mutex;
  static auto& frames = *new std::set<PythonFrame>;
  const std::scoped_lock lock(mutex);
  return &*frames.insert(std::move(frame)).first;
}

}  // namespace

std::vector<const PythonFrame*> python_stack() {
  if (interpreter == nullptr || interpreter->is_initialized() == 0) return {};
  const Pointer thread = interpreter->this_thread();
  if (thread == nullptr) return {};
  const Layout& layout = interpreter->layout;
  Pointer frame = field(thread, layout.top);
  if (layout.top_in_c_frame != kNone) frame = field(frame, layout.top_in_c_frame);
  std::vector<const PythonFrame*> stack;
  for (; frame != nullptr && stack.size() < kMaxFrames; frame = field(frame, layout.previous)) {
    if (auto found = interpreter->describe(frame, stack.empty()))
      stack.push_back(intern(std::move(*found)));
  }
  return stack;
}

std::string python_caller() {
  const std::vector<const PythonFrame*> stack = python_stack();
  if (stack.empty()) return {};
  const PythonFrame& frame = *stack[stack.size() > 1 && is_system_source(stack[0]->file) ? 1 : 0];
  return fmt::format("{}:{}", frame.file, frame.line);
}

bool is_in_python_interpreter(std::uintptr_t address) {
  return interpreter != nullptr &&
         address >= reinterpret_cast<std::uintptr_t>(interpreter->extent.dlfo_map_start) &&
         address < reinterpret_cast<std::uintptr_t>(interpreter->extent.dlfo_map_end);
}

}  // namespace softwarp::host
