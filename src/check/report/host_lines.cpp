#include "check/report/host_lines.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

constexpr std::string_view kStubMark = "__device_stub_";

// Not the standard search, which may ask a debuginfod server.
constexpr Dwfl_Callbacks kCallbacks{
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) { return -1; },
    .section_address = dwfl_offline_section_address};

Dwfl* open_module(const std::string& path) {
  Dwfl* session = dwfl_begin(&kCallbacks);
  dwfl_report_elf(session, path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session, nullptr, nullptr);
  return session;
}

// Clang writes no table of address ranges, so ask each unit.
bool find_unit(Dwarf* dwarf, Dwarf_Addr address, Dwarf_Die& unit) {
  Dwarf_CU* next = nullptr;
  while (dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0) {
    if (dwarf_haspc(&unit, address) > 0) return true;
  }
  return false;
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  if (file == nullptr) return {};
  return (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

// The functions whose code holds `address`: a real one, and then those inlined into it.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace && find_functions(child, address, functions)) return true;
    if (dwarf_haspc(&child, address) <= 0) continue;
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) functions.push_back(child);
    find_functions(child, address, functions);
    return true;
  }
  return false;
}

// Clang's stubs are told apart from their kernels only by the names in the debug information.
std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* symbol =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (symbol != nullptr && contains(symbol, kStubMark)) return function_name(symbol);
  const char* name = dwarf_diename(&function);
  return name != nullptr ? name : "";
}

bool is_launch_stub(const Frame& frame) { return contains(frame.function, kStubMark); }

std::string bare_name(std::string function) {
  function.erase(std::min(function.find('<'), function.size()));
  return function.erase(0, function.rfind(':') + 1);
}

// The name of nvcc's stub holds its kernel's: mangled, or for a template plain.
bool is_stub_of(const std::string& stub, const std::string& function) {
  const std::string kernel = bare_name(function);
  return contains(bare_name(stub), std::to_string(kernel.size()) + kernel) ||
         bare_name(stub) == "__wrapper__device_stub_" + kernel;
}

bool is_volatile(Dwarf_Die die) {
  Dwarf_Attribute type;
  while (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &type), &die) != nullptr) {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_volatile_type) return true;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) break;
  }
  return false;
}

// Parameters do not count, since a kernel's are in the host's code too.
bool has_volatile_variables(Dwarf_Die& parent) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_variable || tag == DW_TAG_member) && is_volatile(child)) {
      const char* file = dwarf_decl_file(&child);
      const char* name = dwarf_diename(&child);
      const bool is_generated = name == nullptr || std::string_view(name).starts_with("__");
      if (file != nullptr && !is_system_source(file) && !is_generated) return true;
    }
    if (has_volatile_variables(child)) return true;
  }
  return false;
}

// Its line table says which headers gave it code. shared_ptr's counts are in atomicity.h.
bool may_have_atomics(Dwfl_Module* module) {
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module, &bias);
  if (dwarf == nullptr) return true;
  Dwarf_Die unit;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (has_volatile_variables(unit)) return true;
    Dwarf_Lines* rows = nullptr;
    size_t count = 0;
    if (dwarf_getsrclines(&unit, &rows, &count) != 0) continue;
    const char* last = nullptr;
    for (size_t row = 0; row < count; ++row) {
      const char* file = dwarf_linesrc(dwarf_onesrcline(rows, row), nullptr, nullptr);
      if (file == std::exchange(last, file) || file == nullptr) continue;
      if (contains(file, "atomic") && !contains(file, "atomicity")) return true;
    }
  }
  return false;
}

// A thread that finds a function's static variable ready makes no call.
bool has_guarded_statics(Dwfl_Module* module) {
  for (int index = dwfl_module_getsymtab(module); index-- > 0;) {
    GElf_Sym symbol;
    const char* name = dwfl_module_getsym(module, index, &symbol, nullptr);
    if (name != nullptr && std::string_view(name).starts_with("_ZGVZ") &&
        !contains(name, kStubMark))
      return true;
  }
  return false;
}

}  // namespace

HostLines::~HostLines() {
  for (const auto& [path, session] : modules_) dwfl_end(session);
}

Dwfl* HostLines::session_of(const std::string& module) {
  Dwfl*& session = modules_[module];
  if (session == nullptr) session = open_module(module);
  return session;
}

bool HostLines::may_synchronise_unseen(const Place& place) {
  return std::ranges::any_of(place.frames, [&](const Frame& frame) {
    const std::string name = std::filesystem::path(frame.module).filename();
    if (name.starts_with("libc.so") || name.starts_with("libstdc++.so")) return false;
    if (frame.module.empty()) return true;
    const auto [known, is_new] = is_lock_free_.try_emplace(frame.module);
    if (is_new) {
      Dwfl_Module* module = dwfl_addrmodule(session_of(frame.module), frame.address - 1);
      known->second = module == nullptr || may_have_atomics(module) || has_guarded_statics(module);
    }
    return known->second;
  });
}

std::vector<Frame> HostLines::frames_at(const Frame& frame) {
  Dwfl* session = session_of(frame.module);
  const Dwarf_Addr address = frame.address - 1;
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  if (module == nullptr) return {frame};

  std::vector<Frame> frames{frame};
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module, &bias);
  Dwarf_Die unit;
  Dwarf_Line* row = dwarf != nullptr && find_unit(dwarf, address - bias, unit)
                        ? dwarf_getsrc_die(&unit, address - bias)
                        : nullptr;
  if (int line = 0; row != nullptr && dwarf_lineno(row, &line) == 0) {
    frames[0].file = full_path(unit, dwarf_linesrc(row, nullptr, nullptr));
    frames[0].line = line;
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    std::vector<Dwarf_Die> calls;
    find_functions(unit, address - bias, calls);
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frames.back().function = name_of(*call);
      if (dwarf_tag(&*call) == DW_TAG_subprogram) break;
      Frame& caller = frames.emplace_back(frame);
      caller.file = full_path(
          unit, dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr));
      caller.line = number_of(*call, DW_AT_call_line);
    }
  }
  const char* symbol = dwfl_module_addrname(module, address);
  if (symbol != nullptr && !is_launch_stub(frames.back())) {
    frames.back().function = function_name(symbol);
  }
  return frames;
}

void HostLines::resolve(Place& place) {
  if (!place.kernel.empty()) return;
  std::vector<Frame> frames;
  const bool is_python = std::ranges::any_of(place.frames, &std::string::empty, &Frame::module);
  for (const Frame& frame : place.frames) {
    if (frame.module.empty()) frames.push_back(frame);
    // A package's libraries are large, and their lines are those of generated C.
    if (frame.module.empty() || (is_python && is_system_source(frame.module))) continue;
    std::vector<Frame>& inlined = known_[{frame.module, frame.address}];
    if (inlined.empty()) inlined = frames_at(frame);
    frames.insert(frames.end(), inlined.begin(), inlined.end());
    if (frames.back().function == "main") break;
  }
  // nvcc's stub is called by a host function that has the kernel's name, and no lines of its own.
  const auto stub = std::find_if(frames.rbegin(), frames.rend(), is_launch_stub);
  if (stub != frames.rend()) {
    auto caller = stub.base();
    if (caller != frames.end() && is_stub_of(stub->function, caller->function)) ++caller;
    frames.erase(frames.begin(), caller);
  }
  place.frames = std::move(frames);
}

}  // namespace softwarp::check
