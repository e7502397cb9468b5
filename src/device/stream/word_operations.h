// A stream's writes of words, and its waits for them: cuStreamWriteValue32 and its kin.
#pragma once

#include <cuda.h>

#include <span>
#include <vector>

#include "device/stream/operation.h"

namespace softwarp::device {

struct WordOperations {
  static constexpr auto kKind = OperationKind::Words;
  void declare(Operation& operation) const {
    operation.context = context;
    operation.may_wait = true;
  }
  void submit_to(Stream& stream) const;

  StreamContext* context = nullptr;
  std::vector<CUstreamBatchMemOpParams> list;
};

// Fails unless all are valid.
WordOperations make_word_operations(StreamContext& context,
                                    std::span<const CUstreamBatchMemOpParams> list);

}  // namespace softwarp::device
