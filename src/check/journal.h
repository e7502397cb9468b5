// The findings of this process. Each is on disk as soon as it is made, so a crash loses none.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "check/finding.h"

namespace softwarp::check {

// What makes two occurrences one finding: their kind, and numbers that stand for their places.
struct Cause {
  Kind kind;
  uint64_t first = 0;
  uint64_t second = 0;

  auto operator<=>(const Cause&) const = default;
};

class Journal {
 public:
  // Makes the file at once: an empty one tells that the process was checked.
  explicit Journal(std::string folder);

  // `describe` gives the Finding, and is called for the first occurrence only.
  template <class Describe>
  void note(const Cause& cause, Describe describe) {
    if (!count_again(cause)) add(cause, describe());
  }
  // For a cause whose count goes up and down all the time. It starts at 0, and is always on disk.
  template <class Describe>
  std::atomic_ref<uint32_t> live_count(const Cause& cause, Describe describe) {
    if (!is_known(cause)) add(cause, describe());
    return live_word(cause);
  }
  // Says that a kernel has run.
  void note_kernel(const std::string& name, bool is_watched = true);
  // Takes back `count` occurrences.
  void withdraw(const Cause& cause, uint64_t count);
  void write_counts();
  // Ends this file. Later findings, even known ones, go to a new one in the folder that
  // kJournalVariable now names, or nowhere if it is unset. No live count may be in use.
  void start_new_file();

 private:
  struct Tally {
    uint64_t number = 0;
    uint64_t count = 1;
    bool is_written = true;
  };

  bool is_known(const Cause& cause);
  std::atomic_ref<uint32_t> live_word(const Cause& cause);
  void map_live_counts();
  bool count_again(const Cause& cause);
  void add(const Cause& cause, Finding finding);
  void mark_unwritten(Tally& tally);
  void start_afresh_after_fork();
  void append(const std::string& text);
  void mark_incomplete();

  std::string folder_;
  std::mutex mutex_;
  std::map<Cause, Tally> tallies_;
  std::vector<Tally*> unwritten_;
  std::set<std::string> kernels_;
  uint32_t* live_counts_ = nullptr;
  std::string path_;
  pid_t process_ = 0;
};

}  // namespace softwarp::check
