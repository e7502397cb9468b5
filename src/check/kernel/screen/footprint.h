// What a screened launch has done to one object in global memory, and what it has overwritten
// there.
//
// The object is cut into cells as large as the smallest access to it. For each kind of access, a
// page gets a byte for each cell, which names a source line that has made one. If the launch may
// race on the object, the cells' tags follow those marks.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "check/history.h"
#include "check/kernel/code/facts.h"
#include "check/kernel/memory/object.h"
#include "check/kernel/screen/arena.h"
#include "check/kernel/screen/tags.h"

namespace softwarp::check {

// The accesses that may go to an object.
struct Reachers {
  // Gives the probe's mark.
  uint8_t add(const Probe& probe, const KernelFacts& facts);

  std::array<std::vector<uint32_t>, kAccessKinds> sites;  // by AccessKind, and by mark from 1 on
  uint32_t sizes = 0;                                     // a bit for each
};

// Gives the Use for the accesses of a site that read, or write, a page.
using UseOf = std::function<const UseRef&(uint32_t site, bool writes, uint64_t page)>;

class Footprint {
 public:
  struct Page {
    uint8_t* marks(ir::AccessKind kind) const {
      return std::atomic_ref(planes[static_cast<size_t>(kind)]).load(std::memory_order_acquire);
    }

    mutable std::array<uint8_t*, kAccessKinds> planes;
    uint32_t number;        // among those that were touched, from 1 on
    device::SpinLock lock;  // for the tags, and to add a plane
    bool has_gaps;          // some bytes were unwritten when the launch began
  };

  Footprint(const Object& object, Reachers reachers);

  // `position` counts from `origin`.
  Page& page_at(uint64_t position) const { return pages_[position / kPageBytes]; }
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

  // When all blocks have stopped, one of these.
  void undo() const;
  void commit(const UseOf& use_of, const std::function<void(const TouchedPage&)>& add);

  const Object& object;
  const uint64_t origin;
  const uint32_t grain;  // log2 of a cell's bytes
  const bool has_tags;

 private:
  struct Touched {
    uint64_t index;
    const std::byte* original = nullptr;  // if it has been written
  };

  std::byte* host_of(uint64_t index) const;
  void add_touches(TouchedPage& summary, ir::AccessKind kind, const UseOf& use_of) const;

  const Reachers reachers_;
  const ZeroedArray<Page> pages_;
  std::mutex mutex_;
  std::vector<Touched> touched_;
};

}  // namespace softwarp::check
