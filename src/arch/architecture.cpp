#include "arch/architecture.h"

#include <climits>

#include "arch/table.h"
#include "support/text.h"

namespace softwarp::arch {
namespace {

constexpr std::string_view kTable =
#include "architectures.tsv.inc"
    ;

TensorSums sums_of(const Row& row) {
  using enum TensorSums::Fp8;
  const std::string& fp8 = row.text("fp8_sums");
  return {.terms = static_cast<uint8_t>(row.integer("sum_terms")),
          .bits = static_cast<uint8_t>(row.integer("sum_bits")),
          .fp8 = fp8 == "narrow"   ? Narrow
                 : fp8 == "as_f16" ? AsF16
                                   : Full,
          .fuses_m8n8k4 = row.text("m8n8k4") == "fused"};
}

Architecture from_row(const Row& row) {
  Architecture a;
  a.capability = parse_target(row.text("target")).value().capability;
  a.family = row.text("family");
  a.first_cuda = parse_version(row.text("first_cuda")).value();
  a.last_cuda = parse_version(row.text("last_cuda"));
  a.first_ptx = parse_version(row.text("first_ptx")).value_or(Version{2, 0});
  a.has_specific_target = row.text("suffixes").find('a') != std::string::npos;
  a.has_family_target = row.text("suffixes").find('f') != std::string::npos;
  a.max_grid_dim_x = a.major() == 2 ? kMaxGridDimYZ : INT_MAX;
  for (const std::string& kib : split(row.text("shared_carveouts_kib"), ','))
    a.shared_carveouts.push_back(std::stoi(kib) * 1024);

#define READ(kind, column) a.column = row.kind(#column)
  READ(integer, threads_per_sm);
  READ(integer, warps_per_sm);
  READ(integer, blocks_per_sm);
  READ(integer, regs_per_sm);
  READ(integer, regs_per_block);
  READ(integer, regs_per_thread);
  READ(integer, reg_alloc_unit);
  READ(integer, reg_partitions);
  READ(integer, shared_alloc_unit);
  READ(integer, shared_per_sm);
  READ(integer, shared_per_block_optin);
  READ(integer, shared_reserved);
  READ(integer, fp32_lanes);
  READ(integer, fp64_lanes);
  READ(flag, dynamic_parallelism);
  READ(flag, managed_memory);
  READ(flag, fp16);
  READ(flag, independent_threads);
  READ(flag, tensor_cores);
  READ(flag, cp_async);
  READ(flag, bf16_tf32);
  READ(flag, fp8);
  READ(flag, clusters);
  READ(flag, tma);
  READ(flag, dpx);
  READ(flag, wgmma);
  READ(flag, tcgen05);
#undef READ

  if (!row.has("shared_per_block_optin")) a.shared_per_block_optin = a.shared_per_sm;
  if (a.tensor_cores) a.tensor_sums = sums_of(row);
  return a;
}

}  // namespace

std::span<const Architecture> architectures() {
  // Never destroyed: kernels may still run while the program exits.
  static const auto* const all = [] {
    auto* list = new std::vector<Architecture>;
    for (const Row& row : read_table(kTable)) list->push_back(from_row(row));
    return list;
  }();
  return *all;
}

const Architecture* find_architecture(Capability capability) {
  for (const Architecture& architecture : architectures())
    if (architecture.capability == capability) return &architecture;
  return nullptr;
}

}  // namespace softwarp::arch
