// The memory that a communicator's ranks share, in one process or several. It is an anonymous file,
// so nothing is left behind however they end; its id says through which process to open it.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "libraries/nccl/call.h"

namespace softwarp::libraries::nccl {

// Collectives go in steps. In each, every rank fills a stage and then reads the others'. A rank is
// never more than a step ahead, so two stages are enough.
struct Stage {
  static constexpr int64_t kBytes = 1 << 20;

  Signature signature;
  alignas(64) std::byte data[kBytes];
};

// One rank's messages to another. A send ends when the receive has taken all of it.
struct Channel {
  static constexpr int64_t kBytes = 1 << 19;

  std::atomic<uint64_t> offered, delivered;  // messages
  std::atomic<uint64_t> written, read;       // bytes
  Signature signature;
  alignas(64) std::byte ring[kBytes];
};

// What a rank asks of ncclCommSplit.
struct SplitWish {
  int color, key;
  UniqueId id;
};

struct Seat {
  enum class State : uint8_t { Empty, Claimed, Taken, Left };

  std::atomic<State> state;
  int process;
  std::array<uint8_t, 16> gpu;

  std::atomic<uint64_t> splits;
  SplitWish wishes[2];

  // For stalls.h. The rest holds while `stalled_at` is the clique's epoch.
  std::atomic<uint64_t> stalled_at;
  std::array<std::atomic<bool>, kMostRanks> awaits;
  char activity[96];
  // The rank's next operation is in a stream behind that of this seat, in another clique.
  std::atomic<uint64_t> behind_clique;
  std::atomic<int> behind_rank;

  std::atomic<uint64_t> steps;
  Stage stages[2];
};

struct Failure {
  Result result = kSuccess;
  std::string reason;
};

class Clique {
 public:
  static UniqueId create();
  // Fails if the id is none of ours, its maker has ended, or others gave another size.
  static std::shared_ptr<Clique> open(const UniqueId& id, int size);
  // For an id that no rank will open.
  static void discard(const UniqueId& id);
  // Null unless a rank of this process is in it.
  static std::shared_ptr<Clique> find(uint64_t token);

  Clique(int descriptor, uint64_t token);
  Clique(const Clique&) = delete;
  ~Clique();

  uint64_t token() const { return token_; }
  int size() const { return size_; }
  Seat& seat(int rank) const { return seats_[rank]; }
  Channel& channel(int from, int to) const { return channels_[from * size_ + to]; }

  void take_seat(int rank, const std::array<uint8_t, 16>& gpu);
  bool is_full() const;
  int first_absent() const;
  // Until it is full, the process that made the id is the way in for the others.
  bool has_lost_its_maker() const;
  // Whether a rank took its seat, and its process is gone.
  bool has_died(int rank) const;
  bool is_gone(int rank) const { return has_died(rank) || seat(rank).state == Seat::State::Left; }

  // It moves on whenever a rank does something that another may be waiting for.
  std::atomic<uint64_t>& epoch() const;

  // The first failure stands for all ranks. True if this is it.
  bool set_failure(const Failure& failure) const;
  Failure failure() const;

 private:
  struct Header;
  void map(int size);
  void hold_lock(int byte) const;
  bool is_unlocked(int byte) const;

  const int descriptor_;
  const uint64_t token_;
  Header* header_ = nullptr;
  int size_ = 0;
  Seat* seats_ = nullptr;
  Channel* channels_ = nullptr;
};

}  // namespace softwarp::libraries::nccl
