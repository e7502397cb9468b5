// What the checker learns from a kernel's code alone. It outlives the kernel's module.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/finding.h"
#include "ir/op_table.h"

namespace softwarp::check {

struct SsaCode;

// An instruction that may touch memory.
struct Site {
  uint32_t origin = 0;
  uint32_t line = 0;  // the first origin with the same source line
  ir::Op op = ir::Op::Load;
  ir::Scope scope = ir::Scope::Device;
  ir::Role role = ir::Role::Immediate;
  bool is_strong = false;  // atomic, volatile or relaxed
  // Volatile, and nothing in its own use says that it is a signal. It is strong only on a flag.
  bool may_be_data = false;
  bool polls = false;         // its value decides whether a loop goes on, or a swap succeeds
  bool decides = false;       // a branch, in a loop or not: compilers peel a poll's first round
  bool fetches = false;       // from a texture
  bool moves_matrix = false;  // for the whole warp, whose lanes meet there
  bool has_peers = false;     // a load that may be one of several that copy a struct
  bool takes_ticket = false;  // counts atomically, and tests the old count for equality
  bool takes_lock = false;
  bool listens = false;          // what it reads may be a signal from another launch
  uint8_t control_operands = 0;  // a bit for each that is an mbarrier or a tensor map
  // Compilers widen loads. This has a bit for each byte of an aligned 32 that nothing needs.
  uint32_t unused_bytes = 0;

  bool is_control(uint8_t operand) const {
    return operand < 8 && (control_operands >> operand & 1) != 0;
  }
};

// A register that is computed with although it may never have been written.
struct UnsetRegister {
  ir::Value value;
  uint32_t origin;  // of that computation
};

class KernelFacts {
 public:
  explicit KernelFacts(const SsaCode& code);

  const Site& site_at(uint32_t pc) const { return sites[site_numbers[pc]]; }
  Place place(uint32_t origin, std::string role) const;
  // The same for all origins of one source line, and different in any other kernel.
  uint64_t identity_of(uint32_t origin) const { return serial_ << 32 | lines_[origin]; }
  // Whether the code has `first`, a barrier, `second`, and then in a loop `first` again.
  bool comes_again_after(const Site& first, const Site& second) const;
  bool has_source_line(const Site& site) const { return origins_[site.origin].source.line != 0; }
  bool has(ir::Role role) const { return (roles_ >> static_cast<uint8_t>(role) & 1) != 0; }

  std::string name;
  std::vector<ir::Symbol> symbols;  // the kernel's, and then one for each local variable
  std::vector<Site> sites;
  std::vector<uint32_t> site_numbers;  // by pc
  std::vector<UnsetRegister> unset_registers;
  // The pcs of the accesses that no griddepcontrol.wait of their own thread is sure to order.
  std::vector<uint32_t> early_accesses;
  bool has_fence = false;
  bool has_ordering = false;  // a fence, an acquire or a release
  bool orders_across_blocks = false;
  bool has_narrow_scopes = false;  // a fence or a strong access for less than the device
  // Some threads may synchronise without the rest of their warp or block.
  bool has_partial_order = false;
  bool has_global_tickets = false;
  bool has_locks = false;
  bool has_tensor_memory = false;
  bool has_strong_writes = false;  // outside shared memory
  bool listens = false;
  bool calls_runtime = false;
  bool has_read_only_loads = false;
  bool has_volatile_data = false;
  bool allows_overlap = false;  // it lets the next grid start before its own end

 private:
  // Where in the code the sites of one source line are. A loop takes them to its last block.
  struct Stretch {
    uint32_t barriers_before = 0;
    uint32_t first_pc = ~0U, last_pc = 0;
  };

  std::vector<std::vector<ir::SourceLine>> other_callers(uint32_t origin) const;
  void number_lines();
  void add_site(const ir::Instruction& instruction);
  void find_stretches(const SsaCode& code);
  void find_struct_copies(const SsaCode& code);
  void find_unused_bytes(const SsaCode& code);
  void find_atomic_idioms(const SsaCode& code);
  void find_unset_registers(const SsaCode& code);
  void find_early_accesses(const SsaCode& code);

  uint64_t serial_;
  uint32_t roles_ = 0;
  std::vector<ir::Origin> origins_;
  std::vector<std::string> files_;
  std::vector<uint32_t> lines_;     // by origin
  std::vector<Stretch> stretches_;  // by line
};

constexpr bool acquires(ir::Order order) {
  return order == ir::Order::Acquire || order >= ir::Order::AcquireRelease;
}
constexpr bool releases(ir::Order order) { return order >= ir::Order::Release; }

}  // namespace softwarp::check
