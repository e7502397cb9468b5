#include "profile/spool_writer.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/host/identity.h"
#include "support/message.h"

namespace softwarp::profile {

namespace {

constexpr size_t kLeastGrowth = 1 << 16;
constexpr size_t kLongestProgramName = 100;

// Counts from 1, and changes in the child of a fork. It spares a system call for each event.
uint64_t generation() {
  static uint64_t count = [] {
    pthread_atfork(nullptr, nullptr, [] { ++count; });
    return uint64_t{1};
  }();
  return count;
}

}  // namespace

uint64_t now_ns() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

uint64_t thread_number() {
  thread_local uint64_t asked_in = 0;
  thread_local uint64_t number = 0;
  if (asked_in != generation()) number = host::thread_id();
  asked_in = generation();
  return number;
}

SpoolWriter::~SpoolWriter() { close_file(); }

void SpoolWriter::write(Event event, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  open_if_needed();
  event.name = number_of(names_, {RecordKind::Name, 0, name});
  append({RecordKind::Event, 0, encode(event)});
}

void SpoolWriter::write(Event event, std::string_view kernel, const Measurement& measurement,
                        std::string_view launched_at) {
  const std::string bytes = encode(measurement);
  const std::scoped_lock lock(mutex_);
  open_if_needed();
  if (!launched_at.empty())
    event.launched_at = 1 + number_of(names_, {RecordKind::Name, 0, launched_at});
  const uint32_t kernel_number = number_of(kernels_, {RecordKind::Kernel, 0, kernel});
  event.name = number_of(measurements_, {RecordKind::Measurement, kernel_number, bytes});
  append({RecordKind::Event, 0, encode(event)});
}

void SpoolWriter::open_if_needed() {
  if (generation_ == generation()) return;
  generation_ = generation();
  names_ = kernels_ = measurements_ = {};
  close_file();
  used_ = 0;
  path_ = folder_ + "/" + std::to_string(getpid()) + "-" +
          host::program_name().substr(0, kLongestProgramName) + "-XXXXXX";
  close(mkostemp(path_.data(), O_CLOEXEC));
}

void SpoolWriter::close_file() {
  if (mapped_ != nullptr) munmap(mapped_, size_);
  mapped_ = nullptr;
  size_ = 0;
}

// No descriptor is kept, since the program may close those that it does not know.
bool SpoolWriter::make_room(size_t size) {
  if (used_ + size <= size_) return true;
  if (path_.empty()) return false;
  close_file();
  const size_t wanted = used_ + size + std::max(kLeastGrowth, used_ / 2);
  const int file = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  int error = file < 0 ? errno : posix_fallocate(file, 0, static_cast<off_t>(wanted));
  if (error == 0) {
    void* address = mmap(nullptr, wanted, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (address == MAP_FAILED) {
      error = errno;
    } else {
      mapped_ = static_cast<char*>(address);
      size_ = wanted;
    }
  }
  if (file >= 0) close(file);
  if (error == 0) return true;
  say("the profile ends here: cannot write in " + folder_ + ": " + std::strerror(error));
  std::rename(path_.c_str(), (path_ + kCutShortSuffix).c_str());
  path_.clear();
  return false;
}

uint32_t SpoolWriter::number_of(Numbers& numbers, const Record& record) {
  const uint64_t hash = std::hash<std::string_view>{}(record.bytes) + record.kernel;
  const auto [entry, is_new] = numbers.try_emplace(hash, numbers.size());
  if (is_new) append(record);
  return entry->second;
}

// The first byte goes last: until then the record reads as the end of the file.
void SpoolWriter::append(const Record& record) {
  const std::string bytes = frame(record);
  if (!make_room(bytes.size())) return;
  bytes.copy(mapped_ + used_ + 1, bytes.size() - 1, 1);
  std::atomic_ref(mapped_[used_]).store(bytes[0], std::memory_order_release);
  used_ += bytes.size();
}

}  // namespace softwarp::profile
