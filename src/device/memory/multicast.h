// A multicast object: a team of devices, each of which binds memory of its own at the same offsets.
//
// Processes may share one, so the team and its bindings are kept in a shared file. Each process
// maps every member's memory at addresses of its own, which is where multimem instructions go.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "device/memory/shared_file.h"

namespace softwarp::device {

class Multicast {
 public:
  Multicast(uint64_t size, uint32_t devices);
  // From the file of another process's object.
  explicit Multicast(SharedFile file);
  Multicast(const Multicast&) = delete;
  Multicast& operator=(const Multicast&) = delete;
  ~Multicast();

  static bool is_in(const SharedFile& file);
  const SharedFile& file() const { return file_; }
  uint64_t size() const;

  void add_device(int device);
  // Returns when all devices have been added, here or in other processes.
  void wait_for_team() const;

  struct Pages {
    std::shared_ptr<void> owner;  // kept while they are bound
    int file = -1;
    uint64_t offset = 0;
    int device = 0;
  };
  void bind(uint64_t offset, uint64_t size, const Pages& pages);
  void unbind(int device, uint64_t offset, uint64_t size);

  // Maps what has been bound since the last call, and unmaps what has been unbound.
  void refresh();
  // Where kernels reach the `index`-th memory that is bound at an offset, or 0 after the last.
  uint64_t member(uint64_t offset, uint32_t index) const;

 private:
  struct Team;
  struct View {
    uint64_t serial, address, size;
  };

  void map_team();
  uint32_t member_of(int device) const;
  void show(uint32_t slot);
  void hide(uint32_t slot);

  SharedFile file_;
  Team* team_ = nullptr;
  uint64_t views_start_ = 0;  // of size() bytes for each member

  std::mutex mutex_;
  uint64_t seen_changes_ = 0;
  // By their slots in the team's table.
  std::map<uint32_t, View> views_;
  std::map<uint32_t, std::shared_ptr<void>> own_bindings_;
};

}  // namespace softwarp::device
