#include "check/kernel/memory/object.h"

#include <fmt/core.h>

#include "check/host/managed_pages.h"
#include "support/source_names.h"

namespace softwarp::check {

std::string Object::describe() const {
  if (region) return region->describe();
  const std::string name = variable_name(symbol->name);
  switch (space) {
    case ir::Space::Shared:
      if (symbol->size == 0) {
        return fmt::format("the {} bytes of dynamic shared memory ('{}')", size, name);
      }
      return fmt::format("the {}-byte shared variable '{}'", size, name);
    case ir::Space::Local:
      if (name.empty()) return fmt::format("the {} bytes of a local variable", size);
      return fmt::format("the {} bytes of the function's local arrays", size);
    case ir::Space::Const:
      return fmt::format("the {}-byte constant '{}'", size, name);
    default:
      return fmt::format("a {}-byte parameter of the kernel", size);
  }
}

Objects::Objects(const RegionView& regions, const engine::Launch& launch,
                 std::span<const ir::Symbol> symbols)
    : regions_(regions) {
  variables_.reserve(symbols.size());
  for (const ir::Symbol& symbol : symbols) {
    const Object* object = nullptr;
    if (symbol.space == ir::Space::Global) {
      object = global_at(launch.variables[symbol.location]);
    } else if (symbol.size != 0 || symbol.space == ir::Space::Shared) {
      const uint64_t size = symbol.size != 0 ? symbol.size : launch.dynamic_shared_size;
      object = &variables_.emplace_back(Object{symbol.space, symbol.location, size, &symbol});
    }
    by_symbol_.push_back(object);
  }
}

const Object* Objects::variable_at(ir::Space space, uint64_t address) const {
  for (const Object& variable : variables_) {
    if (variable.space == space && variable.holds(address, 1)) return &variable;
  }
  return nullptr;
}

const Object* Objects::global_at(uint64_t address) { return of_region(regions_.find(address)); }

const Object* Objects::of_region(const RegionRef& region) {
  if (!region) return nullptr;
  const std::scoped_lock lock(mutex_);
  const Object*& object = by_region_[region.get()];
  if (object == nullptr) {
    take_in_host_writes(*region);
    globals_.push_back(std::make_unique<Object>(
        Object{ir::Space::Global, region->begin, region->size, nullptr, region,
               std::make_unique<Shadow>(region->origin(), region->end())}));
    object = globals_.back().get();
  }
  return object;
}

const Object* ObjectFinder::global_at(uint64_t address) {
  for (const Object* object : recent_) {
    if (object != nullptr && object->holds(address, 1) && !object->region->is_freed) return object;
  }
  const Object* object = objects_.global_at(address);
  // An allocation that a graph has used may hold later blocks, which are objects of their own.
  if (object != nullptr && !object->region->is_undivided)
    recent_[next_++ % recent_.size()] = object;
  return object;
}

const Object* ObjectFinder::pointee(uint64_t pointer) {
  // Spares indices and sizes the search. Whatever lies so low is judged by its address.
  if (pointer >> 32 == 0) return nullptr;
  const Object* object = global_at(pointer);
  if (object == nullptr) return nullptr;
  // A program may lay these side by side, and use them as one.
  const device::MemoryKind kind = object->region->kind;
  const bool is_part = kind == device::MemoryKind::Mapped || kind == device::MemoryKind::Registered;
  if (is_part) return nullptr;
  const std::atomic_ref has_inner_pointers(object->has_inner_pointers);
  if (pointer != object->begin && !has_inner_pointers.load(std::memory_order_relaxed)) {
    has_inner_pointers.store(true, std::memory_order_relaxed);
  }
  return object;
}

}  // namespace softwarp::check
