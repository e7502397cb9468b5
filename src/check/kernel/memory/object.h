// What a pointer in a kernel may point into, for the time of one launch.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/kernel/memory/shadow.h"
#include "check/region.h"
#include "engine/launch.h"

namespace softwarp::check {

struct Object {
  ir::Space space = ir::Space::Generic;
  uint64_t begin = 0;
  uint64_t size = 0;
  const ir::Symbol* symbol = nullptr;  // outside global memory
  RegionRef region;                    // in global memory,
  std::unique_ptr<Shadow> shadow;      // with this launch's accesses
  // The launch has been given, or has loaded, a pointer past its first byte. Use it atomically.
  mutable bool has_inner_pointers = false;

  bool holds(uint64_t address, uint64_t length) const {
    return address - begin <= size && length <= size - (address - begin);
  }
  std::string describe() const;
};

// The object that each lane's value came from, or null.
struct Provenance {
  const Object* common = nullptr;
  const Object* const* lanes = nullptr;  // if set, it counts in place of `common`

  const Object* operator[](uint32_t lane) const { return lanes != nullptr ? lanes[lane] : common; }
};

// May be used from many threads.
class Objects {
 public:
  Objects(const RegionView& regions, const engine::Launch& launch,
          std::span<const ir::Symbol> symbols);

  const Object* of_symbol(uint32_t index) const { return by_symbol_[index]; }
  // The variable that holds an address outside global memory.
  const Object* variable_at(ir::Space space, uint64_t address) const;
  // The region that holds `address`, or else ends there.
  const Object* global_at(uint64_t address);
  const Object* of_region(const RegionRef& region);

  // Not while blocks run.
  const std::vector<std::unique_ptr<Object>>& globals() const { return globals_; }

 private:
  const RegionView& regions_;
  std::vector<Object> variables_;
  std::vector<const Object*> by_symbol_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Object>> globals_;
  std::unordered_map<const Region*, const Object*> by_region_;
};

// One block's way to the objects, which remembers the last few.
class ObjectFinder {
 public:
  explicit ObjectFinder(Objects& objects) : objects_(objects) {}

  const Object* global_at(uint64_t address);
  // The object that a pointer with this value may not leave, if there is one.
  const Object* pointee(uint64_t pointer);

 private:
  Objects& objects_;
  std::array<const Object*, 8> recent_{};
  uint32_t next_ = 0;
};

}  // namespace softwarp::check
