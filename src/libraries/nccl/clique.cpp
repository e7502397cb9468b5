#include "libraries/nccl/clique.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "support/environment.h"
#include "support/host/pages.h"
#include "support/per_process.h"

namespace softwarp::libraries::nccl {

struct Clique::Header {
  static constexpr size_t kBytes = 4096;

  int maker;  // a process
  std::atomic<int> size;
  std::atomic<int> seated;
  std::atomic<uint64_t> epoch;
  std::atomic<bool> is_failing;
  std::atomic<Result> result;
  char reason[1024];
};

namespace {

struct Address {
  uint64_t token;
  int process, descriptor;
  char unused[sizeof(UniqueId) - 16];
};

// A process's locks on a file end when it closes any descriptor of it, so it keeps only one.
struct Registry {
  std::mutex mutex;
  std::map<uint64_t, std::weak_ptr<Clique>> open;
  std::map<uint64_t, std::shared_ptr<Clique>> offered;  // until all ranks have come
};

std::string name_of(uint64_t token) { return fmt::format("softwarp-nccl-{:016x}", token); }

void check_system(bool has_worked) {
  if (!has_worked)
    refuse(fmt::format("cannot share memory between ranks: {}", std::strerror(errno)),
           kSystemError);
}

void* map_file(int descriptor, size_t offset, size_t size) {
  void* const address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                             descriptor, static_cast<off_t>(offset));
  check_system(address != MAP_FAILED);
  return address;
}

size_t bytes_for(size_t size) { return size * sizeof(Seat) + size * size * sizeof(Channel); }

flock lock_of(int byte) { return {.l_type = F_WRLCK, .l_start = byte, .l_len = 1}; }

}  // namespace

UniqueId Clique::create() {
  if (!variable("NCCL_COMM_ID").empty()) unsupported("finding other ranks through NCCL_COMM_ID");
  Address address{.process = getpid()};
  check_system(getentropy(&address.token, sizeof address.token) == 0);
  address.descriptor = host::create_memory_file(name_of(address.token));
  check_system(address.descriptor >= 0 && ftruncate(address.descriptor, Header::kBytes) == 0);
  const auto clique = std::make_shared<Clique>(address.descriptor, address.token);
  clique->header_->maker = address.process;
  clique->hold_lock(kMostRanks);
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.offered, [](const auto& entry) { return entry.second->is_full(); });
  std::erase_if(registry.open, [](const auto& entry) { return entry.second.expired(); });
  registry.open[address.token] = registry.offered[address.token] = clique;
  return std::bit_cast<UniqueId>(address);
}

std::shared_ptr<Clique> Clique::open(const UniqueId& id, int size) {
  const auto address = std::bit_cast<Address>(id);
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  auto clique = registry.open[address.token].lock();
  if (clique == nullptr) {
    const std::string link = host::path_of_descriptor(address.descriptor, address.process);
    if (host::name_of_memory_file(link) != name_of(address.token)) {
      refuse(
          "the id is not from ncclGetUniqueId in a process that still runs on this machine, or "
          "it has been used",
          kSystemError);
    }
    const int descriptor = ::open(link.c_str(), O_RDWR | O_CLOEXEC);
    check_system(descriptor >= 0);
    registry.open[address.token] = clique = std::make_shared<Clique>(descriptor, address.token);
  }
  clique->map(size);
  return clique;
}

void Clique::discard(const UniqueId& id) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.offered.erase(std::bit_cast<Address>(id).token);
}

std::shared_ptr<Clique> Clique::find(uint64_t token) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.open.find(token);
  auto clique = found != registry.open.end() ? found->second.lock() : nullptr;
  return clique != nullptr && clique->size_ > 0 ? clique : nullptr;
}

Clique::Clique(int descriptor, uint64_t token)
    : descriptor_(descriptor),
      token_(token),
      header_(static_cast<Header*>(map_file(descriptor, 0, Header::kBytes))) {}

Clique::~Clique() {
  if (seats_ != nullptr) munmap(seats_, bytes_for(size_));
  munmap(header_, Header::kBytes);
  close(descriptor_);
}

void Clique::map(int size) {
  if (int agreed = 0; !header_->size.compare_exchange_strong(agreed, size) && agreed != size) {
    const std::string reason = fmt::format(
        "one rank asked for a communicator of {} ranks, and another for {}", agreed, size);
    if (!is_full()) set_failure({kInvalidUsage, reason});
    refuse(reason, kInvalidUsage);
  }
  if (seats_ != nullptr) return;
  check_system(ftruncate(descriptor_, static_cast<off_t>(Header::kBytes + bytes_for(size))) == 0);
  seats_ = static_cast<Seat*>(map_file(descriptor_, Header::kBytes, bytes_for(size)));
  channels_ = reinterpret_cast<Channel*>(seats_ + size);
  size_ = size;
}

// A process shows that it lives by a lock on a byte of the file, which the kernel drops when it
// ends.
void Clique::hold_lock(int byte) const {
  flock lock = lock_of(byte);
  check_system(fcntl(descriptor_, F_SETLK, &lock) == 0);
}

bool Clique::is_unlocked(int byte) const {
  flock lock = lock_of(byte);
  return fcntl(descriptor_, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

void Clique::take_seat(int rank, const std::array<uint8_t, 16>& gpu) {
  Seat& own = seat(rank);
  if (auto empty = Seat::State::Empty;
      !own.state.compare_exchange_strong(empty, Seat::State::Claimed)) {
    const std::string reason = fmt::format("rank {} joins twice with the same id", rank);
    if (!is_full()) set_failure({kInvalidUsage, reason});
    refuse(reason, kInvalidUsage);
  }
  hold_lock(rank);
  own.process = getpid();
  own.gpu = gpu;
  own.state = Seat::State::Taken;
  ++header_->epoch;  // so that it is never 0
  ++header_->seated;
}

bool Clique::is_full() const { return header_->size > 0 && header_->seated == header_->size; }

bool Clique::has_died(int rank) const {
  return seat(rank).state == Seat::State::Taken && seat(rank).process != getpid() &&
         is_unlocked(rank);
}

int Clique::first_absent() const {
  int rank = 0;
  while (rank + 1 < size_ && seat(rank).state != Seat::State::Empty) ++rank;
  return rank;
}

bool Clique::has_lost_its_maker() const {
  return header_->maker != getpid() && is_unlocked(kMostRanks) && !is_full();
}

std::atomic<uint64_t>& Clique::epoch() const { return header_->epoch; }

bool Clique::set_failure(const Failure& failure) const {
  if (header_->is_failing.exchange(true)) return false;
  failure.reason.copy(header_->reason, sizeof header_->reason - 1);
  header_->result = failure.result;
  return true;
}

Failure Clique::failure() const {
  const Result result = header_->result;
  return {result, result != kSuccess ? header_->reason : ""};
}

}  // namespace softwarp::libraries::nccl
