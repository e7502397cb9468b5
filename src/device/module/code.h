// From an image (PTX, cubin or fatbin) to the linked PTX that runs in its place.
#pragma once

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
  std::optional<binary::Cubin> cubin;  // if the GPU would run one
};

// These throw LoadError. The first finds the image's end itself, and takes a fatbin wrapper too.
Selection select_code(const void* image);
Selection select_code(std::string_view image);
// The same for the objects and archives that the driver's linker takes.
Selection select_relocatable_code(std::string_view file);

// An image from which select_code gives these sources back.
std::string pack_sources(const std::vector<ptx::Source>& sources);

class Code {
 public:
  // Parses and links. Throws LoadError; `is_linker` chooses the errors that cuLink* gives.
  explicit Code(Selection selection, bool is_linker = false);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const ptx::Program& program() const { return program_; }
  const std::optional<binary::Cubin>& cubin() const { return selection_.cubin; }
  const ptx::Source& source(size_t index) const { return selection_.sources.at(index); }
  std::optional<size_t> kernel_index(std::string_view name) const;
  std::optional<size_t> variable_index(std::string_view name) const;
  // Null unless the cubin has the kernel.
  const binary::KernelResources* resources_of(std::string_view kernel) const;

 private:
  using Index = std::unordered_map<std::string_view, size_t>;

  Selection selection_;
  ptx::Program program_;
  Index kernels_, variables_, resources_;
};

// Checks what can be checked before the last input of a link is known. Throws LoadError.
void check_link_input(const std::vector<ptx::Source>& earlier, std::vector<ptx::Source> input);

}  // namespace softwarp::device
