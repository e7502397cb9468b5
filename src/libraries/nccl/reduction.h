// The arithmetic of collectives. Every rank combines the terms in the order of the ranks, so all
// get the same bits, in every run.
#pragma once

#include <span>

#include "libraries/nccl/call.h"

namespace softwarp::libraries::nccl {

// Multiplies a rank's own terms by the factor of a PreMulSum.
void scale(cudaDataType type, std::byte* terms, int64_t count, const void* factor);

void reduce(const Signature& signature, std::span<const std::byte* const> terms, int64_t count,
            std::byte* result);

}  // namespace softwarp::libraries::nccl
