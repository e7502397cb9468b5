#include "device/stream/word_operations.h"

#include <atomic>
#include <type_traits>

#include "device/base/error.h"
#include "device/memory/memory.h"
#include "device/stream/stream.h"
#include "engine/memory_user.h"

namespace softwarp::device {
namespace {

constexpr size_t kMostOperations = 255;

template <class Word>
std::atomic_ref<Word> word_at(CUdeviceptr address) {
  require(address % sizeof(Word) == 0);
  require(memory::classify(address, sizeof(Word)) != memory::Place::Pageable);
  return std::atomic_ref(*reinterpret_cast<Word*>(memory::host_view(address)));
}

template <class Word>
bool satisfies(Word seen, Word value, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ:
      return static_cast<std::make_signed_t<Word>>(seen - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
      return seen == value;
    case CU_STREAM_WAIT_VALUE_AND:
      return (seen & value) != 0;
    default:
      return static_cast<Word>(~(seen | value)) != 0;
  }
}

template <class Word>
Operation wait_for(CUdeviceptr address, Word value, unsigned condition) {
  require((condition & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
  require(condition <= CU_STREAM_WAIT_VALUE_NOR);
  return internal_operation([=, word = word_at<Word>(address)](const Execution& run) {
    run.wait_until([&] { return satisfies(word.load(), value, condition); });
    if (stream_observer != nullptr) stream_observer->signalled(address, sizeof(Word), false);
  });
}

template <class Word>
Operation write(CUdeviceptr address, Word value, unsigned flags) {
  require(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
  return internal_operation([=, word = word_at<Word>(address)](const Execution& run) {
    if (run.is_cancelled()) return;
    if (stream_observer != nullptr) stream_observer->signalled(address, sizeof(Word), true);
    const engine::MemoryUser user;
    word.store(value);
  });
}

// Empty for a barrier, since every operation here is a full one.
Operation operation_for(const CUstreamBatchMemOpParams& each) {
  switch (each.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
      return wait_for(each.waitValue.address, each.waitValue.value, each.waitValue.flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
      return wait_for(each.waitValue.address, each.waitValue.value64, each.waitValue.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      return write(each.writeValue.address, each.writeValue.value, each.writeValue.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
      return write(each.writeValue.address, each.writeValue.value64, each.writeValue.flags);
    case CU_STREAM_MEM_OP_BARRIER:
      return {};
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
      fail(CUDA_ERROR_NOT_SUPPORTED);
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

WordOperations make_word_operations(StreamContext& context,
                                    std::span<const CUstreamBatchMemOpParams> list) {
  require(list.size() <= kMostOperations);
  for (const CUstreamBatchMemOpParams& each : list) operation_for(each);
  return {&context, {list.begin(), list.end()}};
}

void WordOperations::submit_to(Stream& stream) const {
  for (const CUstreamBatchMemOpParams& each : list) stream.submit(operation_for(each));
}

}  // namespace softwarp::device
