#include "profile/spool_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "support/message.h"

namespace softwarp::profile {

uint64_t now_ns() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

uint64_t thread_number() { return gettid(); }

SpoolWriter::~SpoolWriter() {
  if (file_ >= 0) close(file_);
}

void SpoolWriter::write(Event event, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  open_if_needed();
  event.name = number_of(names_, {RecordKind::Name, 0, name});
  finish_with(event);
}

void SpoolWriter::write(Event event, std::string_view kernel, const Measurement& measurement) {
  const std::string bytes = encode(measurement);
  const std::scoped_lock lock(mutex_);
  open_if_needed();
  const uint32_t kernel_number = number_of(kernels_, {RecordKind::Kernel, 0, kernel});
  event.name = number_of(measurements_, {RecordKind::Measurement, kernel_number, bytes});
  finish_with(event);
}

void SpoolWriter::open_if_needed() {
  if (process_ == getpid()) return;
  process_ = getpid();
  names_ = kernels_ = measurements_ = {};
  if (file_ >= 0) close(file_);
  std::string path = folder_ + "/" + std::to_string(process_) + "-XXXXXX";
  file_ = mkostemp(path.data(), O_CLOEXEC);
  if (file_ < 0) say("cannot write the profile in " + folder_ + ": " + std::strerror(errno));
}

uint32_t SpoolWriter::number_of(Numbers& numbers, const Record& record) {
  const uint64_t hash = std::hash<std::string_view>{}(record.bytes) + record.kernel;
  const auto [entry, is_new] = numbers.try_emplace(hash, numbers.size());
  if (is_new) pending_ += frame(record);
  return entry->second;
}

void SpoolWriter::finish_with(const Event& event) {
  pending_ += frame({RecordKind::Event, 0, encode(event)});
  for (std::string_view rest = pending_; file_ >= 0 && !rest.empty();) {
    const ssize_t written = ::write(file_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      say("the profile ends here: cannot write in " + folder_ + ": " + std::strerror(errno));
      file_ = -1;
    }
  }
  pending_.clear();
}

}  // namespace softwarp::profile
