// What the checker learns from a kernel's code alone. It outlives the kernel's module.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/finding.h"
#include "ir/op_table.h"

namespace softwarp::check {

// An instruction that may touch memory.
struct Site {
  uint32_t origin = 0;
  uint32_t line = 0;  // the first origin with the same source line
  ir::Op op = ir::Op::Load;
  ir::Scope scope = ir::Scope::Device;
  ir::Role role = ir::Role::Immediate;
  bool is_strong = false;  // atomic, volatile or relaxed: it does not race with its like
  bool is_volatile = false;
  bool moves_matrix = false;  // for the whole warp, whose lanes meet there
  bool polls = false;         // a load whose value decides whether its loop goes on
  bool has_peers = false;     // a load that may be one of several that copy a struct
  bool takes_ticket = false;  // counts atomically, and tests the old count for equality
};

class KernelFacts {
 public:
  explicit KernelFacts(const ir::Kernel& kernel);

  const Site& site_at(uint32_t pc) const { return sites[site_numbers[pc]]; }
  Place place(uint32_t origin, std::string role) const;
  // The same for all origins of one source line, and different in any other kernel.
  uint64_t identity_of(uint32_t origin) const { return serial_ << 32 | lines_[origin]; }

  std::string name;
  std::vector<Site> sites;
  std::vector<uint32_t> site_numbers;  // by pc
  bool has_fence = false;
  bool has_ordering = false;  // a fence, an acquire or a release
  bool orders_across_blocks = false;
  bool has_global_tickets = false;

 private:
  void number_lines();
  void add_site(const ir::Instruction& instruction);
  void find_struct_copies(const ir::Kernel& kernel);
  void find_polls(const ir::Kernel& kernel);
  void find_atomic_idioms(const ir::Kernel& kernel);

  uint64_t serial_;
  std::vector<ir::Origin> origins_;
  std::vector<std::string> files_;
  std::vector<uint32_t> lines_;  // by origin
};

constexpr bool acquires(ir::Order order) {
  return order == ir::Order::Acquire || order >= ir::Order::AcquireRelease;
}
constexpr bool releases(ir::Order order) { return order >= ir::Order::Release; }

}  // namespace softwarp::check
