// Linked PTX: all that the device layer needs of this one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "ptx/error.h"
#include "ptx/header.h"

namespace softwarp::ptx {

struct Source {
  std::string_view text;  // a Program does not need it once it is made
  std::string options;    // ptxas's, such as "--fmad false -maxrregcount=32"
  std::string name = "ptxas application ptx input";  // for the log
  bool is_assembled = false;                         // it stands for a cubin, so ptxas has taken it
  bool is_relocatable = false;               // it goes through a linker, even if it is alone
  std::shared_ptr<const std::string> owner;  // of `text`, unless the caller is

  void keep(std::string own_text) {
    owner = std::make_shared<const std::string>(std::move(own_text));
    text = *owner;
  }
};

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// A kernel's performance directives. Zeros stand for those that it lacks.
struct LaunchBounds {
  std::array<uint32_t, 3> max_threads{};       // .maxntid
  std::array<uint32_t, 3> required_threads{};  // .reqntid
  std::array<uint32_t, 3> required_cluster{};  // .reqnctapercluster
  uint32_t min_blocks_per_sm = 0;              // .minnctapersm
  uint32_t max_registers = 0;                  // .maxnreg, or ptxas's -maxrregcount
  uint32_t max_cluster_rank = 0;
  bool explicit_cluster = false;
  bool blocks_are_clusters = false;
};

struct KernelInfo {
  std::string name;
  std::vector<Parameter> parameters;
  uint32_t parameter_size = 0;
  uint32_t static_shared_size = 0;  // as cudaFuncGetAttributes reports it
  uint32_t local_size = 0;          // the .local variables of its deepest chain of calls
  LaunchBounds bounds;
  Header header;
  bool is_assembled = false;
  uint32_t source = 0;   // its index among the sources
  uint64_t address = 0;  // what device code gets as the kernel's address
};

// `size` bytes at `offset` hold (the address of variables()[variable] + addend) >> shift.
struct Relocation {
  uint64_t offset = 0;
  uint32_t variable = 0;
  int64_t addend = 0;
  uint8_t size = 8;
  uint8_t shift = 0;
};

// The types .texref, .samplerref and .surfref.
enum class Opaque : uint8_t { None, Texture, Sampler, Surface };

// Static variables of different sources may share a name.
struct Variable {
  std::string name;
  ir::Space space = ir::Space::Global;  // or Const
  bool managed = false;
  Opaque opaque = Opaque::None;
  bool is_provided = false;
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t constant_offset = 0;    // in the constant bank
  uint32_t source = 0;             // its index among the sources
  std::vector<std::byte> initial;  // may be shorter than `size`: the rest is zero
  std::vector<Relocation> relocations;

  // `initial` with the relocations applied. `addresses` has an entry for each variable; only those
  // of Global ones are read.
  std::vector<std::byte> initial_bytes(std::span<const uint64_t> addresses) const;
};

// A module that ptxas can assemble alone: one source, less some of its kernels if it is large.
struct Excerpt {
  std::string text;
  std::string options;
  bool is_relocatable = false;
  std::vector<size_t> kernels;
};

struct CodeMap;
struct Linked;

// Immutable, so any number of threads may use it. Copies share their state.
class Program {
 public:
  // Checks, indexes and links. Throws Error. Whether the targets suit a GPU is the caller's
  // question. The .extern variables that are `provided` need no definition.
  explicit Program(const std::vector<Source>& sources, const std::set<std::string>& provided = {});

  const std::vector<Header>& headers() const;  // of each source
  const std::vector<KernelInfo>& kernels() const;
  const std::vector<Variable>& variables() const;
  uint32_t constant_bank_size() const;

  // The index of the kernel with this KernelInfo::address.
  std::optional<size_t> kernel_at(uint64_t address) const;

  // A kernel that reaches something we lack comes back with `unsupported` set. Never throws Error.
  ir::Kernel lower(size_t kernel, CodeMap* map = nullptr) const;
  const Linked& linked() const { return *linked_; }

  // The one that has this kernel. No two have the same.
  Excerpt excerpt_with(size_t kernel) const;

 private:
  std::shared_ptr<const Linked> linked_;
};

// Roughly the registers for each thread that ptxas would use, within the kernel's bounds.
uint32_t estimate_registers(const ir::Kernel& kernel, const LaunchBounds& bounds);

}  // namespace softwarp::ptx
