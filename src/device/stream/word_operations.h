// A stream's writes of words, and its waits for them: cuStreamWriteValue32 and its kin.
#pragma once

#include <cuda.h>

#include <span>
#include <vector>

namespace softwarp::device {

class Context;
class Stream;

struct WordOperations {
  Context* context = nullptr;
  std::vector<CUstreamBatchMemOpParams> list;
};

// Fails unless all are valid.
WordOperations make_word_operations(Context& context,
                                    std::span<const CUstreamBatchMemOpParams> list);

// The stream must not be in a capture.
void submit(Stream& stream, const WordOperations& operations);

}  // namespace softwarp::device
