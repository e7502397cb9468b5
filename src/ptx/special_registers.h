// PTX's special registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace softwarp::ptx {

// X(name, has .x .y and .z, least sm, least version)
// clang-format off
#define SOFTWARP_SPECIAL_REGISTERS(X) \
  X(tid, true, 0, 0) \
  X(ntid, true, 0, 0) \
  X(ctaid, true, 0, 0) \
  X(nctaid, true, 0, 0) \
  X(laneid, false, 0, 0) \
  X(warpid, false, 0, 0) \
  X(nwarpid, false, 0, 20) \
  X(smid, false, 0, 0) \
  X(nsmid, false, 0, 20) \
  X(gridid, false, 0, 0) \
  X(is_explicit_cluster, false, 90, 78) \
  X(clusterid, true, 90, 78) \
  X(nclusterid, true, 90, 78) \
  X(cluster_ctaid, true, 90, 78) \
  X(cluster_nctaid, true, 90, 78) \
  X(cluster_ctarank, false, 90, 78) \
  X(cluster_nctarank, false, 90, 78) \
  X(lanemask_eq, false, 0, 0) \
  X(lanemask_le, false, 0, 0) \
  X(lanemask_lt, false, 0, 0) \
  X(lanemask_ge, false, 0, 0) \
  X(lanemask_gt, false, 0, 0) \
  X(clock, false, 0, 0) \
  X(clock_hi, false, 0, 50) \
  X(clock64, false, 0, 20) \
  X(globaltimer, false, 30, 31) \
  X(globaltimer_lo, false, 30, 31) \
  X(globaltimer_hi, false, 30, 31) \
  X(pm, false, 0, 0) \
  X(pm_64, false, 50, 40) \
  X(envreg, false, 0, 0) \
  X(reserved_smem_offset_begin, false, 80, 76) \
  X(reserved_smem_offset_end, false, 80, 76) \
  X(reserved_smem_offset_cap, false, 80, 76) \
  X(reserved_smem_offset_, false, 80, 76) \
  X(total_smem_size, false, 0, 41) \
  X(aggr_smem_size, false, 90, 81) \
  X(dynamic_smem_size, false, 0, 41) \
  X(current_graph_exec, false, 50, 80)
// clang-format on

enum class SpecialRegister : uint8_t {
#define SOFTWARP_NAME(name, is_vector, sm, version) name,
  SOFTWARP_SPECIAL_REGISTERS(SOFTWARP_NAME)
#undef SOFTWARP_NAME
};

struct SpecialRegisterRow {
  std::string_view name;
  bool is_vector;
  uint8_t sm;
  uint8_t version;
};

inline constexpr SpecialRegisterRow kSpecialRegisters[] = {
#define SOFTWARP_ROW(name, is_vector, sm, version) {"%" #name, is_vector, sm, version},
    SOFTWARP_SPECIAL_REGISTERS(SOFTWARP_ROW)
#undef SOFTWARP_ROW
};

struct SpecialName {
  SpecialRegister which;
  uint32_t number = 0;  // the 3 of %envreg3
};

std::optional<SpecialName> find_special_register(std::string_view name);

}  // namespace softwarp::ptx
