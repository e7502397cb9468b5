#include "check/kernel/state/launch_state.h"

#include <fmt/core.h>

namespace softwarp::check {
namespace {

using engine::Dim3;

uint64_t flatten(Dim3 index, Dim3 size) {
  return (uint64_t{index.z} * size.y + index.y) * size.x + index.x;
}

Dim3 unflatten(uint32_t number, Dim3 size) {
  return {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

Dim3 divide(Dim3 a, Dim3 b) { return {a.x / b.x, a.y / b.y, a.z / b.z}; }

std::string coordinates(Dim3 index, Dim3 size) {
  if (size.z > 1) return fmt::format("({},{},{})", index.x, index.y, index.z);
  return size.y > 1 ? fmt::format("({},{})", index.x, index.y) : std::to_string(index.x);
}

}  // namespace

LaunchState::LaunchState(Journal& journal, const Regions& all_regions, History& all_history,
                         OperationRef launch_operation, const engine::Launch& engine_launch,
                         const ir::Kernel& code, std::shared_ptr<const KernelFacts> code_facts)
    : regions(all_regions, launch_operation->pools),
      history(all_history),
      operation(std::move(launch_operation)),
      launch(engine_launch),
      kernel(code),
      facts(std::move(code_facts)),
      format(facts->sites.size(), launch.grid.count()),
      objects(regions, launch, facts->symbols),
      order(cluster_size()),
      journal_(journal) {}

uint32_t LaunchState::number_of(Dim3 block) const {
  const Dim3 size = launch.cluster;
  const Dim3 within{block.x % size.x, block.y % size.y, block.z % size.z};
  return static_cast<uint32_t>(flatten(divide(block, size), divide(launch.grid, size)) *
                                   cluster_size() +
                               flatten(within, size));
}

const Object* LaunchState::object_of(Derivation from) const {
  if (from.kind == Derivation::Kind::Parameter) return parameters[from.index];
  if (from.kind != Derivation::Kind::Symbol) return nullptr;
  const Object* object = objects.of_symbol(from.index);
  return object != nullptr && object->region ? object : nullptr;
}

std::string LaunchState::block_name(uint32_t block) const {
  const Dim3 size = launch.cluster;
  const Dim3 cluster = unflatten(block / cluster_size(), divide(launch.grid, size));
  const Dim3 within = unflatten(block % cluster_size(), size);
  const Dim3 index{cluster.x * size.x + within.x, cluster.y * size.y + within.y,
                   cluster.z * size.z + within.z};
  return "block " + coordinates(index, launch.grid);
}

std::string LaunchState::thread_name(uint32_t block, uint32_t thread) const {
  return fmt::format("thread {} of {}", coordinates(unflatten(thread, launch.block), launch.block),
                     block_name(block));
}

std::string LaunchState::actor_name(Actor actor, uint32_t block, uint32_t thread) const {
  if (actor == Actor::Thread) return thread_name(block, thread);
  if (actor == Actor::TensorCore) return "a tcgen05 operation of " + thread_name(block, thread);
  if (actor != Actor::Product) return "an asynchronous copy of " + thread_name(block, thread);
  return fmt::format("a wgmma of warpgroup {} of {}", thread / (4 * ir::kWarpSize),
                     block_name(block));
}

std::string LaunchState::byte_name(ir::Space space, uint64_t address, const Object* object) const {
  if (object == nullptr) object = objects.variable_at(space, address);
  if (object == nullptr) return fmt::format("{} address {:#x}", ir::name_of(space), address);
  const uint64_t offset = address - object->begin;
  const int64_t signed_offset =
      space == ir::Space::Global ? static_cast<int64_t>(offset) : static_cast<int32_t>(offset);
  return fmt::format("byte {} of {}", signed_offset, object->describe());
}

void LaunchState::add_constant_reads(const ConstantReads& reads) {
  if (reads.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [origin, interval] : reads) constant_reads_[origin].add(interval);
}

std::string describe_numbers(const std::vector<uint32_t>& sorted) {
  constexpr int kMostRuns = 6;
  std::string text;
  int runs = 0;
  for (size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
    if (++runs > kMostRuns) return fmt::format("{} and {} more", text, sorted.size() - first);
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", sorted[first]);
    if (last != first) text += fmt::format("-{}", sorted[last]);
  }
  return text;
}

const char* verb_of(engine::AccessKind kind) {
  if (kind == engine::AccessKind::Atomic) return "atomically updates";
  return kind == engine::AccessKind::Read ? "reads" : "writes";
}

const char* noun_of(engine::AccessKind kind) {
  if (kind == engine::AccessKind::Atomic) return "atomic update";
  return kind == engine::AccessKind::Read ? "read" : "write";
}

}  // namespace softwarp::check
