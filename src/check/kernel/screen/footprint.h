// What a screened launch has done to one object in global memory.
//
// The object is cut into cells as large as the smallest access to it. For each kind of access, a
// page gets a byte for each cell, which names a source line that has made one. The cells' tags, if
// the object needs any, follow those marks.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "check/kernel/code/facts.h"
#include "check/kernel/memory/object.h"
#include "check/kernel/screen/arena.h"
#include "check/kernel/screen/backup.h"
#include "check/kernel/screen/imprint.h"
#include "check/kernel/screen/tags.h"

namespace softwarp::check {

// The accesses that may go to an object.
struct Reachers {
  // Gives the probe's mark.
  uint8_t add(const Probe& probe, const KernelFacts& facts);
  bool has(ir::AccessKind kind) const { return !sites[static_cast<size_t>(kind)].empty(); }

  std::array<std::vector<uint32_t>, kAccessKinds> sites;  // by AccessKind, and by mark from 1 on
  uint32_t sizes = 0;                                     // a bit for each
  bool has_updates = false;                               // some Write is atomic, in a narrow scope
  bool has_strong = false;
};

// How the screen shows that an object has no races.
enum class Proof : uint8_t {
  None,   // there are only reads, or only atomic updates
  Marks,  // a cell that is written has no other access, but for its own thread's load just before
  Tags,
};

// How the launch is screened.
struct Tactics {
  bool uses_tags = false;      // and not marks alone, which is quicker where it works
  bool is_repeatable = false;  // see Instrumented
  uint64_t threads = 0;
  bool polls = false;
};

// Turns a page's marks into parts of an imprint. `sites` is by mark, from 1 on.
void add_parts(std::vector<Imprint::Draft>& parts, const uint8_t* marks, uint32_t grain,
               std::span<const uint32_t> sites, ir::AccessKind kind);

class Footprint {
 public:
  struct Page {
    uint8_t* marks(ir::AccessKind kind) const {
      return std::atomic_ref(planes[static_cast<size_t>(kind)]).load(std::memory_order_acquire);
    }

    mutable std::array<uint8_t*, kAccessKinds> planes;
    device::SpinLock lock;  // to add a plane, and for all else unless the Proof is None
    bool is_touched;
    bool has_gaps;  // some bytes were unwritten when the launch began
  };

  Footprint(const Object& object, Reachers reachers, const Tactics& tactics);

  // So many bytes after any mark may be read.
  static constexpr uint32_t kOverread = 32;

  // A position counts from `origin`.
  Page* pages() const { return pages_.get(); }
  uint32_t cell_at(uint64_t position) const { return position % kPageBytes >> grain; }
  // These need the page's lock.
  uint8_t* add_plane(Page& page, ir::AccessKind kind, Arena& arena);
  TagPlanes tags_of(const Page& page) const {
    TagPlanes tags{};
    for (size_t kind = 0; kind < kAccessKinds; ++kind) {
      if (page.planes[kind] != nullptr)
        tags[kind] = reinterpret_cast<uint32_t*>(page.planes[kind] + (kPageBytes >> grain));
    }
    return tags;
  }
  // Of bytes in one page.
  bool are_written(uint64_t position, uint32_t size) const;
  // Moves `read_so_far` on.
  void measure_reads();
  // Memory around an address that the launch may now write, or none.
  engine::Span open_for_writing(uint64_t address);

  uint32_t site_of(ir::AccessKind kind, uint8_t mark) const {
    return reachers_.sites[static_cast<size_t>(kind)][mark - 1];
  }

  // When all blocks have stopped.
  bool is_touched() const { return !touched_.empty(); }
  void undo(uint64_t address, uint32_t size) const {
    if (backup_) backup_->restore(address, size);
  }
  void undo() const;
  Imprint imprint();

  const Object& object;
  const uint64_t origin;
  const uint32_t grain;  // log2 of a cell's bytes
  const Proof proof;
  std::atomic<uint64_t> read_so_far{0};  // so many bytes from its start are known to have been read

 private:
  bool is_usable() const;

  const Reachers reachers_;
  const bool may_signal_;
  const ZeroedArray<Page> pages_;
  std::mutex mutex_;
  std::vector<uint64_t> touched_;  // pages
  std::optional<Backup> backup_;
};

}  // namespace softwarp::check
