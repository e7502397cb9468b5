#include "compiler/link_inputs.h"

#include <elf.h>
#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "binary/elf_file.h"
#include "compiler/error.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

// A device link lists each module that it has taken, after this prefix.
constexpr std::string_view kLinkedPrefix = "def ";

struct Scan {
  std::vector<DeviceObject> objects;
  std::set<std::string> taken;

  void read_object(const std::string& name, std::string_view bytes) {
    if (!binary::is_elf(bytes)) return;
    const binary::ElfFile elf = binary::read_elf(bytes);
    const binary::Section* id_section = elf.find("__nv_module_id");
    if (elf.type != ET_REL || id_section == nullptr) return;
    Words ids;
    for (std::string_view rest = elf.contents(*id_section); !rest.empty();) {
      const std::string_view id = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(std::min(id.size() + 1, rest.size()));
      if (id.starts_with(kLinkedPrefix)) {
        taken.emplace(id.substr(kLinkedPrefix.size()));
      } else if (!id.empty()) {
        ids.emplace_back(id);
      }
    }
    const binary::Section* code = elf.find("__nv_relfatbin");
    if (code == nullptr) return;
    const auto fatbins = binary::split_fatbins(elf.contents(*code));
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
    if (!binary::is_archive(file.bytes())) return read_object(path, file.bytes());
    for (const binary::Member& member : binary::read_archive(file.bytes())) {
      read_object(fmt::format("{}({})", path, member.name), member.bytes);
    }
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
