// PTX's special registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace softwarp::ptx {

// X(name, bits, has .x .y and .z, least sm)
// clang-format off
#define SOFTWARP_SPECIAL_REGISTERS(X) \
  X(tid, 32, true, 0) X(ntid, 32, true, 0) X(ctaid, 32, true, 0) X(nctaid, 32, true, 0) \
  X(laneid, 32, false, 0) X(warpid, 32, false, 0) X(nwarpid, 32, false, 0) \
  X(smid, 32, false, 0) X(nsmid, 32, false, 0) X(gridid, 64, false, 0) \
  X(is_explicit_cluster, 1, false, 90) X(clusterid, 32, true, 90) X(nclusterid, 32, true, 90) \
  X(cluster_ctaid, 32, true, 90) X(cluster_nctaid, 32, true, 90) \
  X(cluster_ctarank, 32, false, 90) X(cluster_nctarank, 32, false, 90) \
  X(lanemask_eq, 32, false, 0) X(lanemask_le, 32, false, 0) X(lanemask_lt, 32, false, 0) \
  X(lanemask_ge, 32, false, 0) X(lanemask_gt, 32, false, 0) \
  X(clock, 32, false, 0) X(clock_hi, 32, false, 0) X(clock64, 64, false, 0) \
  X(globaltimer, 64, false, 30) X(globaltimer_lo, 32, false, 30) X(globaltimer_hi, 32, false, 30) \
  X(pm, 32, false, 0) X(pm_64, 64, false, 50) X(envreg, 32, false, 0) \
  X(reserved_smem_offset_begin, 32, false, 80) X(reserved_smem_offset_end, 32, false, 80) \
  X(reserved_smem_offset_cap, 32, false, 80) X(reserved_smem_offset_, 32, false, 80) \
  X(total_smem_size, 32, false, 0) X(aggr_smem_size, 32, false, 90) \
  X(dynamic_smem_size, 32, false, 0) X(current_graph_exec, 64, false, 50)
// clang-format on

enum class SpecialRegister : uint8_t {
#define SOFTWARP_NAME(name, bits, is_vector, sm) name,
  SOFTWARP_SPECIAL_REGISTERS(SOFTWARP_NAME)
#undef SOFTWARP_NAME
};

struct SpecialRegisterRow {
  std::string_view name;
  uint8_t bits;
  bool is_vector;
  uint8_t sm;
};

inline constexpr SpecialRegisterRow kSpecialRegisters[] = {
#define SOFTWARP_ROW(name, bits, is_vector, sm) {"%" #name, bits, is_vector, sm},
    SOFTWARP_SPECIAL_REGISTERS(SOFTWARP_ROW)
#undef SOFTWARP_ROW
};

struct SpecialName {
  SpecialRegister which;
  uint32_t number = 0;  // the 3 of %envreg3
};

std::optional<SpecialName> find_special_register(std::string_view name);

}  // namespace softwarp::ptx
