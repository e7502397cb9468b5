// Making communicators, dividing them, asking about them and ending them.
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "libraries/common/handles.h"
#include "libraries/nccl/group.h"

namespace softwarp::libraries::nccl {
namespace {

namespace services = api::services;

constexpr int kNoColor = -1;

bool is_blocking(const Config* config, bool otherwise) {
  if (config == nullptr) return otherwise;
  if (in(config).magic != 0xcafebeef) refuse("the configuration lacks NCCL_CONFIG_INITIALIZER");
  if (config->blocking == INT_MIN) return otherwise;
  if (config->blocking != 0 && config->blocking != 1) refuse("`blocking` must be 0 or 1");
  return config->blocking == 1;
}

// A task's last part.
Awaited finish_joining(Communicator& made, const UniqueId& id) {
  const Result result = made.state();
  if (result == kInProgress)
    return made.is_blocking ? Awaited(made.clique->first_absent()) : std::nullopt;
  if (result != kSuccess) refuse(made.clique->failure().reason, result);
  Clique::discard(id);
  return std::nullopt;
}

void add_rank(Group& group, void** handle, int size, const UniqueId& id, int rank, int device,
              const Config* config) {
  require_host_pointer(handle);
  if (size < 1 || rank < 0 || rank >= size)
    refuse(fmt::format("there is no rank {} among {}", rank, size));
  if (size > kMostRanks) refuse(fmt::format("a communicator has at most {} ranks", kMostRanks));
  const auto made = std::make_shared<Communicator>(device, is_blocking(config, true));
  *handle = Handles<Communicator>::add(made);  // at once, as from NCCL
  group.add([=] {
    if (made->clique == nullptr) made->join(id, size, rank);
    return finish_joining(*made, id);
  });
}

// Each of the `members` posts its wish, with an id. Those of one color then join by their first's.
struct Split {
  Awaited operator()() {
    if (!is_posted) {
      if (parent->splits_ended + 1 != number) return parent->rank;
      Seat& own = parent->clique->seat(parent->rank);
      own.wishes[number % 2] = wish;
      own.splits = number;
      is_posted = true;
    }
    if (parent->splits_ended < number) {
      if (const Awaited member = join()) return member;
    }
    return made != nullptr ? finish_joining(*made, wish.id) : std::nullopt;
  }

  Awaited join() {
    const Clique& clique = *parent->clique;
    std::vector<std::pair<int, int>> order;  // keys and ranks
    for (const int member : members) {
      const Seat& seat = clique.seat(member);
      const bool is_gone = clique.is_gone(member);
      if (seat.splits < number) {
        if (!is_gone) return member;
        refuse(fmt::format("rank {} waits for rank {}, which has gone", parent->rank, member),
               kRemoteError);
      }
      const SplitWish& theirs = seat.wishes[number % 2];
      if (theirs.color == wish.color) order.emplace_back(theirs.key, member);
    }
    ++parent->splits_ended;
    if (made == nullptr) return std::nullopt;
    std::sort(order.begin(), order.end());
    const auto rank =
        std::find(order.begin(), order.end(), std::pair(wish.key, parent->rank)) - order.begin();
    if (rank != 0) Clique::discard(wish.id);
    made->join(clique.seat(order[0].second).wishes[number % 2].id, static_cast<int>(order.size()),
               static_cast<int>(rank));
    return std::nullopt;
  }

  std::shared_ptr<Communicator> parent, made;
  std::vector<int> members;
  SplitWish wish;
  uint64_t number;
  bool is_posted = false;
};

std::shared_ptr<Communicator> joined(const void* handle) {
  auto found = communicator(handle);
  if (found->clique == nullptr) refuse("the communicator is made only when its group ends");
  return found;
}

void split(const std::shared_ptr<Communicator>& parent, const std::vector<int>& excluded, int color,
           int key, void** handle, const Config* config) {
  Group::with([&](Group& group) {
    Split task{parent, nullptr, {}, {color, key}};
    for (int rank = 0; rank < parent->clique->size(); ++rank)
      if (std::find(excluded.begin(), excluded.end(), rank) == excluded.end())
        task.members.push_back(rank);
    const bool blocks = is_blocking(config, parent->is_blocking);
    out(handle) = nullptr;
    if (color != kNoColor) {
      task.wish.id = Clique::create();
      task.made = std::make_shared<Communicator>(parent->device, blocks);
      *handle = Handles<Communicator>::add(task.made);
    }
    task.number = parent->splits_begun + 1;
    group.add([task = std::make_shared<Split>(std::move(task))] { return (*task)(); });
    ++parent->splits_begun;
  });
}

// Other ranks of this thread may have their calls in the same group.
void when_idle(const std::shared_ptr<Communicator>& owner, bool leaves) {
  Group::with([&](Group& group) {
    group.add([=] {
      owner->wait_for_work();
      if (leaves) owner->leave();
      return Awaited();
    });
  });
}

}  // namespace

SOFTWARP_ENTRY(ncclGetUniqueId, UniqueId* id) {
  require_host_pointer(id);
  *id = Clique::create();
}

SOFTWARP_ENTRY(ncclCommInitRankConfig, void** handle, int size, UniqueId id, int rank,
               const Config* config) {
  Group::with([&](Group& group) {
    add_rank(group, handle, size, id, rank, services::current_device(), config);
  });
  if (communicator(*handle)->clique != nullptr)
    require(communicator(*handle)->state() != kInProgress, kInProgress);
}

SOFTWARP_ENTRY(ncclCommInitRank, void** handle, int size, UniqueId id, int rank) {
  do_ncclCommInitRankConfig(handle, size, id, rank, nullptr);
}

SOFTWARP_ENTRY(ncclCommInitRankScalable, void** handle, int size, int rank, int id_count,
               const UniqueId* ids, const Config* config) {
  require(id_count >= 1 && ids != nullptr);
  for (int i = 1; i < id_count; ++i) Clique::discard(ids[i]);
  do_ncclCommInitRankConfig(handle, size, ids[0], rank, config);
}

SOFTWARP_ENTRY(ncclCommInitAll, void** handles, int count, const int* list) {
  require(handles != nullptr && count >= 0 && count <= kMostRanks);
  std::vector<int> devices(count);
  for (int rank = 0; rank < count; ++rank) {
    const int device = devices[rank] = list != nullptr ? list[rank] : rank;
    if (device < 0 || device >= services::device_count())
      refuse(fmt::format("there is no GPU {}. `--gpus N` gives more.", device));
  }
  if (count == 0) return;
  const UniqueId id = Clique::create();
  Group::with([&](Group& group) {
    for (int rank = 0; rank < count; ++rank)
      add_rank(group, handles + rank, count, id, rank, devices[rank], nullptr);
  });
}

SOFTWARP_ENTRY(ncclCommSplit, const void* parent, int color, int key, void** handle,
               const Config* config) {
  communicator(parent)->check_usable();
  split(communicator(parent), {}, color, key, handle, config);
}

SOFTWARP_ENTRY(ncclCommShrink, const void* parent_handle, const int* list, int count, void** handle,
               const Config* config, int aborts) {
  const auto parent = joined(parent_handle);
  require(list != nullptr && count > 0);
  const std::vector<int> excluded(list, list + count);
  for (const int rank : excluded)
    require(rank >= 0 && rank < parent->clique->size() && rank != parent->rank);
  if (aborts != 0) parent->cancel();
  split(parent, excluded, 0, parent->rank, handle, config);
}

SOFTWARP_ENTRY(ncclCommFinalize, const void* handle) {
  if (handle == nullptr) return;
  const auto owner = communicator(handle);
  if (std::exchange(owner->is_finalized, true)) refuse("the communicator is finalized already");
  when_idle(owner, false);
}

SOFTWARP_ENTRY(ncclCommDestroy, const void* handle) {
  if (handle == nullptr) return;
  const auto owner = communicator(handle);
  when_idle(owner, true);
  Handles<Communicator>::remove(handle);
}

SOFTWARP_ENTRY(ncclCommAbort, const void* handle) {
  if (handle == nullptr) return;
  const auto owner = communicator(handle);
  owner->cancel();
  owner->leave();
  Handles<Communicator>::remove(handle);
}

SOFTWARP_ENTRY(ncclCommRevoke, const void* handle, int flags) {
  require(flags == 0);
  communicator(handle)->cancel();
}

SOFTWARP_ENTRY(ncclCommGetAsyncError, const void* handle, int* result) {
  out(result) = communicator(handle)->report_state();
}

SOFTWARP_ENTRY(ncclCommCount, const void* handle, int* count) {
  out(count) = joined(handle)->clique->size();
}

SOFTWARP_ENTRY(ncclCommUserRank, const void* handle, int* rank) {
  out(rank) = joined(handle)->rank;
}

SOFTWARP_ENTRY(ncclCommCuDevice, const void* handle, int* device) {
  out(device) = communicator(handle)->device;
}

// Registering a buffer only lets GPUs skip a copy.
SOFTWARP_ENTRY(ncclCommRegister, const void* handle, void* buffer, size_t, void** registration) {
  communicator(handle);
  out(registration) = buffer;
}

SOFTWARP_ENTRY(ncclCommDeregister, const void* handle, void*) { communicator(handle); }

SOFTWARP_ENTRY(ncclCommWindowRegister, const void* handle, void* buffer, size_t size, void** window,
               int) {
  do_ncclCommRegister(handle, buffer, size, window);
}

SOFTWARP_ENTRY(ncclCommWindowDeregister, const void* handle, void*) { communicator(handle); }

}  // namespace softwarp::libraries::nccl
