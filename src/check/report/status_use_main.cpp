// softwarp-status-use FILE ADDRESS
//
// Tells what the x86-64 code at a return address does with the int that the call returned: it is
// "read", "dropped", or "returned" in turn. A program of its own, to keep LLVM out of the others.
#include <fcntl.h>
#include <gelf.h>
#include <llvm-c/Target.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrAnalysis.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <vector>

namespace {

// The bytes from an address to the end of its segment.
llvm::ArrayRef<uint8_t> code_at(Elf* file, uint64_t address) {
  size_t size = 0;
  const auto* bytes = reinterpret_cast<const uint8_t*>(elf_rawfile(file, &size));
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(file, i, &segment) != nullptr; ++i) {
    const uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz && segment.p_offset <= size &&
        segment.p_filesz <= size - segment.p_offset) {
      return {bytes + segment.p_offset + offset, segment.p_filesz - offset};
    }
  }
  return {};
}

class Tracer {
 public:
  explicit Tracer(const llvm::Target& target)
      : registers_(target.createMCRegInfo(triple())),
        assembly_(target.createMCAsmInfo(*registers_, triple(), {})),
        subtarget_(target.createMCSubtargetInfo(triple(), "", "")),
        instructions_(target.createMCInstrInfo()),
        analysis_(target.createMCInstrAnalysis(instructions_.get())),
        context_(triple(), assembly_.get(), registers_.get(), subtarget_.get()),
        decoder_(target.createMCDisassembler(*subtarget_, context_)) {}

  static llvm::Triple triple() { return llvm::Triple("x86_64-linux-gnu"); }

  // Follows every path until it reads or overwrites the status.
  const char* use_at(Elf* file, uint64_t start) const {
    constexpr size_t kMostInstructions = 2000;
    const char* verdict = "dropped";
    std::set<uint64_t> seen;
    std::vector<uint64_t> pending{start};
    while (!pending.empty() && seen.size() < kMostInstructions) {
      const uint64_t address = pending.back();
      pending.pop_back();
      if (!seen.insert(address).second) continue;
      llvm::MCInst instruction;
      uint64_t size = 0;
      if (decoder_->getInstruction(instruction, size, code_at(file, address), address,
                                   llvm::nulls()) != llvm::MCDisassembler::Success ||
          reads_status(instruction)) {
        return "read";
      }
      const llvm::MCInstrDesc& form = instructions_->get(instruction.getOpcode());
      if (form.isReturn()) verdict = "returned";
      if (form.isReturn() || form.isCall() || writes_status(instruction)) continue;
      if (uint64_t target = 0; analysis_->evaluateBranch(instruction, address, size, target)) {
        pending.push_back(target);
      }
      if (!form.isBarrier()) pending.push_back(address + size);
    }
    return verdict;
  }

 private:
  bool holds_status(llvm::MCRegister reg) const {
    const llvm::StringRef name = reg.isValid() ? registers_->getName(reg) : "";
    return name == "RAX" || name == "EAX" || name == "AX" || name == "AL";
  }
  bool holds_status(const llvm::MCOperand& operand) const {
    return operand.isReg() && holds_status(operand.getReg());
  }

  bool reads_status(const llvm::MCInst& instruction) const {
    const llvm::MCInstrDesc& form = instructions_->get(instruction.getOpcode());
    const llvm::StringRef name = instructions_->getName(instruction.getOpcode());
    const auto holds = [this](const auto& operand) { return holds_status(operand); };
    const bool clears = name.starts_with("XOR") && std::ranges::all_of(instruction, holds);
    if (name.starts_with("NOOP") || (clears && form.getNumDefs() != 0)) return false;
    return std::any_of(instruction.begin() + form.getNumDefs(), instruction.end(), holds) ||
           std::ranges::any_of(form.implicit_uses(), holds);
  }

  bool writes_status(const llvm::MCInst& instruction) const {
    const llvm::MCInstrDesc& form = instructions_->get(instruction.getOpcode());
    const auto holds = [this](const auto& operand) { return holds_status(operand); };
    return std::any_of(instruction.begin(), instruction.begin() + form.getNumDefs(), holds) ||
           std::ranges::any_of(form.implicit_defs(), holds);
  }

  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCAsmInfo> assembly_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  std::unique_ptr<llvm::MCInstrAnalysis> analysis_;
  llvm::MCContext context_;
  std::unique_ptr<llvm::MCDisassembler> decoder_;
};

}  // namespace

int main(int argc, char** argv) {
  elf_version(EV_CURRENT);
  Elf* file = argc == 3 ? elf_begin(open(argv[1], O_RDONLY), ELF_C_READ_MMAP, nullptr) : nullptr;
  if (file == nullptr) {
    std::fputs("usage: softwarp-status-use ELF-FILE ADDRESS\n", stderr);
    return 2;
  }
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86Disassembler();
  std::string error;
  const Tracer tracer(*llvm::TargetRegistry::lookupTarget(Tracer::triple(), error));
  std::puts(tracer.use_at(file, std::strtoull(argv[2], nullptr, 0)));
}
