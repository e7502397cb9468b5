#include "libraries/nccl/exchange.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "libraries/nccl/reduction.h"

namespace softwarp::libraries::nccl {
namespace {

bool take_turns(const Signature& a, const Signature& b) {
  return a.is_collective() ? b.is_collective() : a.kind == b.kind && a.peer == b.peer;
}

// A stage has room for a part of a piece for each rank.
bool has_piece_for_each(Kind kind) {
  return kind == Kind::ReduceScatter || kind == Kind::AlltoAll || kind == Kind::Scatter;
}

// How much of what is `available` fits before the ring ends.
int64_t run_length(uint64_t position, uint64_t available, int64_t wanted) {
  return std::min<int64_t>(wanted,
                           std::min(available, Channel::kBytes - position % Channel::kBytes));
}

}  // namespace

Exchange::Exchange(const Clique& clique, int rank, const std::vector<Call>& calls)
    : clique_(clique), rank_(rank) {
  for (const Call& call : calls) {
    auto queue = std::find_if(queues_.begin(), queues_.end(), [&](const Queue& other) {
      return take_turns(call.signature, other.calls[0]->signature);
    });
    (queue != queues_.end() ? *queue : queues_.emplace_back()).calls.push_back(&call);
  }
}

bool Exchange::is_done() const {
  return std::all_of(queues_.begin(), queues_.end(),
                     [](const Queue& queue) { return queue.next == queue.calls.size(); });
}

bool Exchange::advance() {
  bool has_moved = false;
  waits_.clear();
  for (Queue& queue : queues_) {
    if (queue.next == queue.calls.size()) continue;
    const Kind kind = queue.calls[queue.next]->signature.kind;
    has_moved |= kind == Kind::Send   ? advance_send(queue)
                 : kind == Kind::Recv ? advance_receive(queue)
                                      : advance_collective(queue);
  }
  if (has_moved) ++clique_.epoch();
  return has_moved;
}

bool Exchange::advance_collective(Queue& queue) {
  const Call& call = *queue.calls[queue.next];
  const Signature& signature = call.signature;
  const int ranks = clique_.size();
  const int64_t room = Stage::kBytes / (has_piece_for_each(signature.kind) ? ranks : 1) / 64 * 64;
  const int64_t bytes = std::min(room, signature.bytes() - queue.done);
  Seat& own = clique_.seat(rank_);
  if (!queue.is_announced) {
    Stage& stage = own.stages[(own.steps + 1) % 2];
    stage.signature = signature;
    const int pieces = call.pieces_sent(rank_, ranks);
    for (int piece = 0; piece < pieces; ++piece)
      std::memcpy(stage.data + piece * bytes, call.from + piece * signature.bytes() + queue.done,
                  bytes);
    if (signature.reduction == Reduction::PreMulSum) {
      const cudaDataType type = data_type(signature.type).type;
      scale(type, stage.data, pieces * bytes / size_of(type), call.factor.get());
    }
    ++own.steps;
    return queue.is_announced = true;
  }
  const uint64_t step = own.steps;
  bool is_ready = true;
  for (int other = 0; other < ranks; ++other) {
    const Seat& seat = clique_.seat(other);
    if (seat.steps < step) {
      waits_.push_back({other, &signature});
      is_ready = false;
    } else if (!signature.agrees_with(seat.stages[step % 2].signature)) {
      disagree(signature, other, seat.stages[step % 2].signature);
      return false;
    }
  }
  if (!is_ready) return false;
  read_stages(call, step, queue.done, bytes);
  queue.is_announced = false;
  if ((queue.done += bytes) == signature.bytes()) queue.done = 0, ++queue.next;
  return true;
}

void Exchange::read_stages(const Call& call, uint64_t step, int64_t done, int64_t bytes) const {
  const Signature& signature = call.signature;
  const int pieces = call.pieces_received(rank_, clique_.size());
  if (pieces == 0) return;
  std::vector<const std::byte*> parts;
  for (int other = 0; other < clique_.size(); ++other) {
    parts.push_back(clique_.seat(other).stages[step % 2].data +
                    (has_piece_for_each(signature.kind) ? rank_ * bytes : 0));
  }
  if (signature.reduces())
    return reduce(signature, parts, bytes / size_of(data_type(signature.type).type),
                  call.to + done);
  const bool is_from_root = signature.kind == Kind::Broadcast || signature.kind == Kind::Scatter;
  for (int piece = 0; piece < pieces; ++piece)
    std::memcpy(call.to + piece * signature.bytes() + done,
                parts[is_from_root ? signature.peer : piece], bytes);
}

bool Exchange::advance_send(Queue& queue) {
  const Call& call = *queue.calls[queue.next];
  Channel& channel = clique_.channel(rank_, call.signature.peer);
  if (!queue.is_announced) {
    channel.signature = call.signature;
    ++channel.offered;
    return queue.is_announced = true;
  }
  const uint64_t written = channel.written;
  const int64_t bytes = run_length(written, Channel::kBytes - (written - channel.read),
                                   call.signature.bytes() - queue.done);
  if (bytes > 0) {
    std::memcpy(channel.ring + written % Channel::kBytes, call.from + queue.done, bytes);
    queue.done += bytes;
    channel.written += bytes;
  } else if (channel.delivered == channel.offered) {
    queue.is_announced = false;
    queue.done = 0, ++queue.next;
  } else {
    waits_.push_back({call.signature.peer, &call.signature});
    return false;
  }
  return true;
}

bool Exchange::advance_receive(Queue& queue) {
  const Call& call = *queue.calls[queue.next];
  const Signature& signature = call.signature;
  Channel& channel = clique_.channel(signature.peer, rank_);
  if (channel.offered != channel.delivered) {
    if (channel.signature.bytes() != signature.bytes()) {
      disagree(signature, signature.peer, channel.signature);
      return false;
    }
    const uint64_t read = channel.read;
    const int64_t bytes = run_length(read, channel.written - read, signature.bytes() - queue.done);
    if (bytes > 0) std::memcpy(call.to + queue.done, channel.ring + read % Channel::kBytes, bytes);
    channel.read += bytes;
    if ((queue.done += bytes) == signature.bytes()) {
      queue.done = 0, ++queue.next;
      ++channel.delivered;
      return true;
    }
    if (bytes > 0) return true;
  }
  waits_.push_back({signature.peer, &signature});
  return false;
}

void Exchange::disagree(const Signature& own, int other, const Signature& theirs) const {
  const bool is_first = rank_ <= other;
  clique_.set_failure(
      {kInvalidUsage,
       fmt::format("rank {} called {}, where rank {} called {}. On GPUs this hangs or gives wrong "
                   "data. Make all ranks agree on their calls, and on the order of them.",
                   std::min(rank_, other), (is_first ? own : theirs).describe(),
                   std::max(rank_, other), (is_first ? theirs : own).describe())});
}

}  // namespace softwarp::libraries::nccl
