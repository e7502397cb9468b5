#include "check/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "check/checker.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::check {

constexpr size_t kLiveCountsSize = kLiveCounts * sizeof(uint32_t);

Journal::Journal(std::string folder) : folder_(std::move(folder)) {
  start_afresh_after_fork();
  append("");
}

bool Journal::count_again(const Cause& cause) {
  const std::scoped_lock lock(mutex_);
  const auto found = tallies_.find(cause);
  if (found == tallies_.end()) return false;
  ++found->second.count;
  mark_unwritten(found->second);
  return true;
}

void Journal::add(const Cause& cause, Finding finding) {
  const std::scoped_lock lock(mutex_);
  start_afresh_after_fork();
  const auto [entry, is_new] = tallies_.try_emplace(cause, Tally{tallies_.size()});
  if (is_new) {
    finding.kind = cause.kind;
    const std::string line = journal_entry(entry->second.number, finding);
    append(line);
    if (finding_listener != nullptr) finding_listener(line);
  } else {
    ++entry->second.count;
    mark_unwritten(entry->second);
  }
}

bool Journal::is_known(const Cause& cause) {
  const std::scoped_lock lock(mutex_);
  return tallies_.contains(cause);
}

std::atomic_ref<uint32_t> Journal::live_word(const Cause& cause) {
  const std::scoped_lock lock(mutex_);
  if (live_counts_ == nullptr) map_live_counts();
  return std::atomic_ref(live_counts_[std::min(tallies_.at(cause).number, kLiveCounts - 1)]);
}

// The room is taken first, as a full disk would later raise SIGBUS.
void Journal::map_live_counts() {
  void* words = MAP_FAILED;
  if (!folder_.empty()) {
    const std::string path = path_.substr(0, path_.rfind(".jsonl")) + kLiveCountsSuffix;
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (posix_fallocate(file, 0, kLiveCountsSize) == 0)
      words = mmap(nullptr, kLiveCountsSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (words == MAP_FAILED) mark_incomplete();
  }
  if (words == MAP_FAILED)
    words =
        mmap(nullptr, kLiveCountsSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  live_counts_ = static_cast<uint32_t*>(words);
}

void Journal::note_kernel(const std::string& name, bool is_watched) {
  const std::scoped_lock lock(mutex_);
  start_afresh_after_fork();
  if (kernels_.insert(name).second) append(journal_kernel(name, is_watched));
}

void Journal::withdraw(const Cause& cause, uint64_t count) {
  const std::scoped_lock lock(mutex_);
  const auto found = tallies_.find(cause);
  if (found == tallies_.end()) return;
  found->second.count -= std::min(count, found->second.count);
  mark_unwritten(found->second);
}

void Journal::write_counts() {
  const std::scoped_lock lock(mutex_);
  if (unwritten_.empty()) return;
  start_afresh_after_fork();
  std::string text;
  for (Tally* tally : unwritten_) {
    text += journal_update(tally->number, tally->count);
    tally->is_written = true;
  }
  unwritten_.clear();
  append(text);
}

void Journal::start_new_file() {
  write_counts();
  const std::scoped_lock lock(mutex_);
  folder_ = variable(kJournalVariable);
  if (live_counts_ != nullptr) munmap(std::exchange(live_counts_, nullptr), kLiveCountsSize);
  kernels_.clear();
  process_ = 0;
  start_afresh_after_fork();
}

void Journal::mark_unwritten(Tally& tally) {
  if (tally.is_written) unwritten_.push_back(&tally);
  tally.is_written = false;
}

void Journal::start_afresh_after_fork() {
  if (process_ == getpid()) return;
  process_ = getpid();
  tallies_.clear();
  unwritten_.clear();
  // The time sorts the journals, and keeps apart two programs that had one process id.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  path_ = fmt::format("{}/{:020}-{}.jsonl", folder_, now, process_);
}

// The file is not kept open: the program may close descriptors that it does not know.
void Journal::append(const std::string& text) {
  if (folder_.empty()) return;
  const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0 || write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    mark_incomplete();
  }
  if (file >= 0) close(file);
}

// A new name needs no room on the disk.
void Journal::mark_incomplete() {
  say_once(fmt::format("check: findings are lost: cannot write in {}", folder_));
  const std::string marked = path_ + kIncompleteSuffix;
  if (!path_.ends_with(kIncompleteSuffix) && std::rename(path_.c_str(), marked.c_str()) == 0) {
    path_ = marked;
  }
}

}  // namespace softwarp::check
