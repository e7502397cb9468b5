#include "libraries/cusparse/entries.h"

#include <string>

namespace softwarp::libraries::cusparse {

void check_index(const Accesses& late, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return;
  late.fault(CUDA_ERROR_ILLEGAL_ADDRESS, "cuSPARSE was given the index " + std::to_string(index) +
                                             ", counted from 0, in a dimension of " +
                                             std::to_string(size) +
                                             ". Check its sizes and its index base.");
}

void check_offsets(const Accesses& late, const Indices& offsets, int64_t count, int64_t limit) {
  for (int64_t i = 0, last = 0; i < count; last = offsets[i++]) {
    if (offsets[i] >= last && offsets[i] <= limit) continue;
    late.fault(CUDA_ERROR_ILLEGAL_ADDRESS,
               "cuSPARSE was given a matrix whose offset " + std::to_string(i) + " is " +
                   std::to_string(offsets[i] + offsets.base) +
                   ". Offsets must ascend from the index base, within the " +
                   std::to_string(limit) + " entries.");
  }
}

}  // namespace softwarp::libraries::cusparse
