// From an image (PTX, cubin or fatbin) to the linked PTX that runs in its place.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "binary/cubin.h"
#include "ptx/program.h"

namespace softwarp::device {

// Why an image cannot be loaded: the driver's error, and the text for its log.
struct LoadError {
  int code;
  std::string log;
};

// What the driver would take from one image.
struct Selection {
  std::vector<ptx::Source> sources;
  std::optional<binary::Cubin> cubin;         // if the GPU would run one
  std::map<std::string, uint64_t> addresses;  // that the program gives to .extern variables
};

// These throw LoadError. The first finds the image's end itself, and takes a fatbin wrapper too.
// A source may view the image.
Selection select_code(const void* image);
Selection select_code(std::string_view image);
// The same for the objects and archives that the driver's linker takes. Each source owns its text.
Selection select_relocatable_code(std::string_view file);

// An image from which select_code gives these sources back.
std::string pack_sources(const std::vector<ptx::Source>& sources);

class Code {
 public:
  // Checks and links. Throws LoadError; `is_linker` chooses the errors that cuLink* gives.
  explicit Code(Selection selection, bool is_linker = false);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const ptx::Program& program() const { return program_; }
  // For the cache. It stands for all that program() was made from.
  const std::string& key() const { return key_; }
  const std::optional<binary::Cubin>& cubin() const { return cubin_; }
  std::optional<size_t> kernel_index(std::string_view name) const;
  std::optional<size_t> variable_index(std::string_view name) const;
  uint64_t address_of(const ptx::Variable& provided) const { return addresses_.at(provided.name); }
  // Null unless the cubin has the kernel.
  const binary::KernelResources* resources_of(std::string_view kernel) const;

 private:
  using Index = std::unordered_map<std::string_view, size_t>;

  std::optional<binary::Cubin> cubin_;
  ptx::Program program_;
  std::string key_;
  std::map<std::string, uint64_t> addresses_;
  Index kernels_, variables_, resources_;
};

// Throws LoadError if ptxas refuses the kernel, although the driver loads its module.
void check_kernel(const ptx::KernelInfo& kernel);

// Checks what can be checked before the last input of a link is known. Throws LoadError.
void check_link_input(const std::vector<ptx::Source>& earlier, std::vector<ptx::Source> input);

}  // namespace softwarp::device
