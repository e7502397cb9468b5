// One kernel for the debugger: from the numbers of the IR to the source, and back.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debug/symbols/spot.h"
#include "debug/wire/messages.h"
#include "debug/wire/traced_code.h"

namespace softwarp::debug {

// The name under which a kernel without lines shows its PTX as its source.
inline constexpr const char* kPtxFile = "ptx";

// Linked modules, with their symbols read when they are first needed.
class LinkedCode {
 public:
  LinkedCode(const Sources& sources, Types& types);

  const ptx::Program& program() const { return program_; }
  const ModuleSymbols& symbols(uint32_t module);

 private:
  ptx::Program program_;
  Types& types_;
  std::map<uint32_t, ModuleSymbols> modules_;
};

struct SourcePlace {
  std::string file;
  uint32_t line = 0;

  bool operator==(const SourcePlace&) const = default;
};

// A function of the source that a thread is in.
struct Frame {
  uint32_t copy = 0, position = 0;
  uint32_t scope = 0;  // the innermost within this function
  uint32_t saved = 0;  // see register_address
  uint32_t recursion = 0;
  Line line;
};

class KernelCode {
 public:
  struct Copy {
    const ptx::MappedCopy& mapped;
    uint32_t module;
    const ModuleSymbols& symbols;
    const FunctionSymbols& function;
  };

  KernelCode(std::shared_ptr<LinkedCode> linked, uint32_t kernel);

  const TracedCode& traced() const { return traced_; }
  const std::vector<Copy>& copies() const { return copies_; }
  bool has_lines() const { return has_lines_; }
  const ir::Instruction& instruction(uint32_t pc) const { return *instructions_[pc]; }

  // Innermost first.
  std::vector<Frame> frames(std::span<const Activation> activations) const;
  // As far as the code itself tells.
  std::vector<Frame> frames_at(uint32_t pc) const;
  const Scope& function_of(const Frame& frame) const;
  SourcePlace place_of(const Frame& frame) const;
  // Whether a step may end there: it has a line, in the user's own files.
  bool is_steppable(const Frame& frame) const;
  // Of the PTX instruction; kNone if it has left no code.
  uint32_t pc_at(uint32_t copy, uint32_t position) const;
  std::string ptx_at(uint32_t copy, uint32_t position) const;

  // The start of each PTX instruction outside the prologues that `is_wanted`, given its frames.
  std::vector<uint32_t> select(const std::function<bool(std::span<const Frame>)>& is_wanted) const;
  std::vector<uint32_t> pcs_of(const Spot& spot) const;

  // The address of a variable of PTX, or nothing if the kernel does not have it.
  std::optional<Term> address_of(const std::string& symbol, const Frame& frame,
                                 std::span<const uint64_t> variables) const;
  bool is_ever_written(uint32_t reg) const { return is_written_[reg]; }

 private:
  void add_frames(uint32_t copy, uint32_t position, std::vector<Frame>& frames) const;

  std::shared_ptr<LinkedCode> linked_;
  TracedCode traced_;
  std::vector<Copy> copies_;
  std::vector<const ir::Instruction*> instructions_;
  std::vector<bool> is_written_;
  bool has_lines_ = false;
};

}  // namespace softwarp::debug
