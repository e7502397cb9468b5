#include "compiler/link/link_inputs.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/Archive.h>

#include <filesystem>
#include <set>

#include "compiler/error.h"
#include "compiler/link/elf.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

// A device link lists each module that it has taken, after this prefix.
constexpr std::string_view kLinkedPrefix = "def ";

// Empty if there is none.
std::string_view section_named(const Elf& elf, llvm::StringRef name, const std::string& file) {
  for (const Elf::Elf_Shdr& section : checked(elf.sections(), file)) {
    if (checked(elf.getSectionName(section), file) == name)
      return llvm::toStringRef(checked(elf.getSectionContents(section), file));
  }
  return {};
}

struct Scan {
  std::vector<DeviceObject> objects;
  std::set<std::string> taken;

  void read_object(const std::string& name, std::string_view bytes) {
    if (llvm::identify_magic(bytes) != llvm::file_magic::elf_relocatable) return;
    const Elf elf = checked(Elf::create(bytes), name);
    Words ids;
    for (std::string_view rest = section_named(elf, "__nv_module_id", name); !rest.empty();) {
      const std::string_view id = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(std::min(id.size() + 1, rest.size()));
      if (id.starts_with(kLinkedPrefix)) {
        taken.emplace(id.substr(kLinkedPrefix.size()));
      } else if (!id.empty()) {
        ids.emplace_back(id);
      }
    }
    const std::string_view code = section_named(elf, "__nv_relfatbin", name);
    if (code.empty()) return;
    const auto fatbins = binary::split_fatbins(code);
    if (fatbins.size() != ids.size()) {
      throw Error(fmt::format("{} has {} device modules but {} names for them", name,
                              fatbins.size(), ids.size()));
    }
    for (size_t index = 0; index < ids.size(); ++index) {
      objects.push_back({name, ids[index], std::string(fatbins[index])});
    }
  }

  void read_file(const std::string& path) {
    const MappedFile file(path);
    if (llvm::identify_magic(file.bytes()) != llvm::file_magic::archive)
      return read_object(path, file.bytes());
    // The members of a thin archive, such as Meson makes, are files beside it.
    const auto archive = checked(llvm::object::Archive::create({file.bytes(), path}), path);
    llvm::Error error = llvm::Error::success();
    for (const llvm::object::Archive::Child& member : archive->children(error)) {
      // A member's bytes are aligned to 2, and the reader wants 8.
      read_object(fmt::format("{}({})", path, checked(member.getName(), path).str()),
                  checked(member.getBuffer(), path).str());
    }
    if (error) throw Error(fmt::format("{}: {}", path, llvm::toString(std::move(error))));
  }
};

}  // namespace

std::vector<DeviceObject> device_objects_in(const std::string& path) {
  Scan scan;
  scan.read_file(path);
  return scan.objects;
}

std::vector<DeviceObject> find_device_objects(const Build& build, const Words& inputs) {
  Scan scan;
  for (const std::string& input : inputs) {
    // The device runtime is added only where it is called.
    if (!input.ends_with("libcudadevrt.a")) scan.read_file(input);
  }
  for (const std::string& name : build.options.libraries) {
    for (const std::string& folder : build.options.library_paths) {
      const std::string stem = fmt::format("{}/lib{}", folder, name);
      if (name == "cudadevrt" || std::filesystem::exists(stem + ".so")) break;
      if (!std::filesystem::exists(stem + ".a")) continue;
      scan.read_file(stem + ".a");
      break;
    }
  }
  std::erase_if(scan.objects,
                [&](const DeviceObject& object) { return !scan.taken.insert(object.id).second; });
  return scan.objects;
}

}  // namespace softwarp::compiler
