// The launches of one kernel that have passed. Where the kernel has a slice, another launch logs
// the very same if it agrees in all that the slice reads, and in its objects.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "check/kernel/dry_run/slice.h"
#include "check/kernel/screen/imprint.h"

namespace softwarp::check {

// May be used from many threads.
class ClearedLaunches {
 public:
  static std::string key_of(const LaunchState& launch, const Slice& slice);

  // Null unless it still holds, with the memory as it is now.
  std::shared_ptr<const Clearance> find(const std::string& key, LaunchState& launch);
  void add(std::string key, std::shared_ptr<const Clearance> clearance);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Clearance>> all_;
  size_t bytes_ = 0;
};

}  // namespace softwarp::check
