// The calls that move data, and operators of the program's own.
#include <fmt/core.h>

#include <cstring>

#include "libraries/nccl/group.h"

namespace softwarp::libraries::nccl {
namespace {

constexpr int kFirstOwnOperator = static_cast<int>(Reduction::PreMulSum);

void enqueue(Kind kind, const void* from, void* to, size_t count, int type, int reduction, int peer,
             const void* handle, cudaStream_t stream) {
  Group::with([&](Group& group) {
    const auto owner = communicator(handle);
    owner->check_usable();
    const int ranks = owner->clique->size();
    if (peer < 0 || peer >= ranks) refuse(fmt::format("there is no rank {} among {}", peer, ranks));
    data_type(type);
    if (count > uint64_t{1} << 48) refuse("the count is too large");
    Call call{{kind, static_cast<Reduction>(reduction), type, peer, static_cast<int64_t>(count)},
              static_cast<const std::byte*>(from),
              static_cast<std::byte*>(to)};
    if (reduction < 0 || reduction >= kFirstOwnOperator) {
      const auto found = owner->factors.find(reduction);
      if (found == owner->factors.end() || found->second.type != type)
        refuse(fmt::format("{} is no ncclRedOp_t of this communicator for this type", reduction));
      call.signature.reduction = Reduction::PreMulSum;
      call.factor = found->second;
    }
    if (count > 0 || !call.signature.is_collective()) group.add(owner, call, stream);
  });
}

// ncclCollConfig_t. All that it has but the event is tuning.
struct CallConfig {
  size_t size;
  std::byte tuning[56];
  cudaEvent_t launched;
};

template <auto plain>
struct Configured;

template <class... Arguments, void (*plain)(Arguments...)>
struct Configured<plain> {
  static void call(Arguments... arguments, const CallConfig* config) {
    if (config != nullptr && config->size >= sizeof(CallConfig) && config->launched != nullptr)
      unsupported("launchCompletionEvent");
    plain(arguments...);
  }
};

}  // namespace

SOFTWARP_ENTRY(ncclAllReduce, const void* from, void* to, size_t count, int type, int reduction,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::AllReduce, from, to, count, type, reduction, 0, handle, stream);
}

SOFTWARP_ENTRY(ncclReduce, const void* from, void* to, size_t count, int type, int reduction,
               int root, const void* handle, cudaStream_t stream) {
  enqueue(Kind::Reduce, from, to, count, type, reduction, root, handle, stream);
}

SOFTWARP_ENTRY(ncclReduceScatter, const void* from, void* to, size_t count, int type, int reduction,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::ReduceScatter, from, to, count, type, reduction, 0, handle, stream);
}

SOFTWARP_ENTRY(ncclBroadcast, const void* from, void* to, size_t count, int type, int root,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::Broadcast, from, to, count, type, 0, root, handle, stream);
}

SOFTWARP_ENTRY(ncclBcast, void* data, size_t count, int type, int root, const void* handle,
               cudaStream_t stream) {
  enqueue(Kind::Broadcast, data, data, count, type, 0, root, handle, stream);
}

SOFTWARP_ENTRY(ncclAllGather, const void* from, void* to, size_t count, int type,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::AllGather, from, to, count, type, 0, 0, handle, stream);
}

SOFTWARP_ENTRY(ncclAlltoAll, const void* from, void* to, size_t count, int type, const void* handle,
               cudaStream_t stream) {
  enqueue(Kind::AlltoAll, from, to, count, type, 0, 0, handle, stream);
}

SOFTWARP_ENTRY(ncclGather, const void* from, void* to, size_t count, int type, int root,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::Gather, from, to, count, type, 0, root, handle, stream);
}

SOFTWARP_ENTRY(ncclScatter, const void* from, void* to, size_t count, int type, int root,
               const void* handle, cudaStream_t stream) {
  enqueue(Kind::Scatter, from, to, count, type, 0, root, handle, stream);
}

#define SOFTWARP_CONFIGURED(name)                                                  \
  SOFTWARP_GUARDED_(#name "Config", label_##name##Config, softwarp_##name##Config, \
                    decltype(Configured<do_##name>::call), Configured<do_##name>::call)

SOFTWARP_CONFIGURED(ncclAllReduce);
SOFTWARP_CONFIGURED(ncclReduce);
SOFTWARP_CONFIGURED(ncclReduceScatter);
SOFTWARP_CONFIGURED(ncclBroadcast);
SOFTWARP_CONFIGURED(ncclAllGather);
SOFTWARP_CONFIGURED(ncclAlltoAll);
SOFTWARP_CONFIGURED(ncclGather);
SOFTWARP_CONFIGURED(ncclScatter);

SOFTWARP_ENTRY(ncclSend, const void* from, size_t count, int type, int peer, const void* handle,
               cudaStream_t stream) {
  enqueue(Kind::Send, from, nullptr, count, type, 0, peer, handle, stream);
}

SOFTWARP_ENTRY(ncclRecv, void* to, size_t count, int type, int peer, const void* handle,
               cudaStream_t stream) {
  enqueue(Kind::Recv, nullptr, to, count, type, 0, peer, handle, stream);
}

SOFTWARP_ENTRY(ncclRedOpCreatePreMulSum, int* reduction, const std::byte* scalar, int type,
               int is_on_host, const void* handle) {
  const auto owner = communicator(handle);
  require_host_pointer(reduction);
  const int size = size_of(data_type(type).type);
  Factor factor{type, 0, is_on_host ? nullptr : scalar};
  require(scalar != nullptr);
  if (is_on_host) std::memcpy(&factor.bits, &in(scalar), size);
  *reduction = owner->factors.empty() ? kFirstOwnOperator : owner->factors.rbegin()->first + 1;
  owner->factors[*reduction] = factor;
}

SOFTWARP_ENTRY(ncclRedOpDestroy, int reduction, const void* handle) {
  if (communicator(handle)->factors.erase(reduction) == 0)
    refuse("the operator is not one that the program made for this communicator");
}

}  // namespace softwarp::libraries::nccl
