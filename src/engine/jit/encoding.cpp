// One list of fields for each type serves both writing and reading.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <type_traits>

#include "engine/jit/code.h"
#include "engine/jit/stored_kernel.h"

namespace softwarp::engine::jit {

extern const char kGeneratorId[];

namespace {

template <class T, class Named>
concept Is = std::is_same_v<std::remove_const_t<T>, Named>;

void fields(auto& io, Is<ir::Value> auto& v) { io(v.bits, v.width, v.is_constant); }
void fields(auto& io, Is<ir::Block> auto& v) {
  io(v.code, v.parameters, v.arguments[0], v.arguments[1]);
}
void fields(auto& io, Is<ir::Symbol> auto& v) { io(v.space, v.location); }
void fields(auto& io, Is<Specialization> auto& v) {
  io(v.block, v.has_long_grid, v.enters_loops, v.interruptible, v.is_tangled, v.facts);
}
void fields(auto& io, Is<ParameterSpan> auto& v) { io(v.slot, v.parameter_offset, v.for_writing); }
void fields(auto& io, Is<PendingLanes> auto& v) { io(v.pc, v.offset, v.registers); }
void fields(auto& io, Is<Point> auto& v) { io(v.kind, v.pc, v.needs_all, v.registers, v.pending); }
void fields(auto& io, Is<Job> auto& v) {
  io(v.entry, v.effort.optimizes_all, v.effort.hot_parts, v.request);
}
void fields(auto& io, Is<Part> auto& v) { io(v.size, v.is_quick); }
void fields(auto& io, Is<Image> auto& v) {
  io(v.code, v.entry, v.extent, v.frame_size, v.homes_size, v.masks_size, v.waiting, v.parts,
     v.forms, v.points, v.parameter_spans);
}
// Names and source lines stay behind, so kernels that differ only in those share their code.
void fields(auto& io, Is<ir::Kernel> auto& v) {
  io(v.blocks, v.registers, v.symbols, v.parameter_size, v.static_shared_size, v.local_size,
     v.has_dynamic_stack, v.lock_step, v.flushes_denormals);
}
void fields(auto& io, Is<ir::Instruction> auto& v) {
  io(v.op, v.type, v.source_type, v.rounding, v.comparison, v.space, v.order, v.scope, v.combine,
     v.barrier, v.trap, v.special, v.size, v.flags, v.intrinsic, v.options, v.index, v.offset,
     v.targets, v.results, v.operands);
}

void fields(auto& io, Is<ir::Origin> auto& v) {
  auto& [opcode, ptx_line, source, inlined_at, work] = v;
  io(opcode, ptx_line, source, inlined_at, work);
}
// What a request leaves behind. The bindings stop the build when a type gets another member.
void stored_fields(auto& io, Is<ir::Kernel> auto& v) {
  auto& [name, blocks, registers, symbols, origins, files, parameter_size, static_shared_size,
         local_size, has_dynamic_stack, lock_step, has_ranked_addresses, flushes_denormals,
         unsupported] = v;
  io(name, origins, files, has_ranked_addresses, unsupported);
  for (auto& symbol : symbols) io(symbol.name, symbol.size);
  for (auto& block : blocks)
    for (auto& in : block.code) io(in.origin, in.fact);
}

uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

// Without padding, so its bytes are its value. A Work is in no key.
template <class T>
concept Plain = std::has_unique_object_representations_v<T> || Is<T, ir::Work>;
template <class T>
concept Sequence = requires(std::remove_const_t<T>& v) { v.resize(0); };

class Writer {
 public:
  void operator()(const auto&... values) { (put(values), ...); }

  std::string finish() {
    put(checksum_of(bytes_));
    return std::move(bytes_);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Sequence<T>) {
      put(static_cast<uint32_t>(value.size()));
      if constexpr (Plain<typename T::value_type>)
        bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
      else
        for (const auto& element : value) put(element);
    } else if constexpr (Plain<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      fields(*this, value);
    }
  }

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) {
    uint64_t checksum = 0;
    if (bytes.size() < sizeof checksum) return;
    rest_ = bytes.substr(0, bytes.size() - sizeof checksum);
    std::memcpy(&checksum, rest_.end(), sizeof checksum);
    is_good_ = checksum == checksum_of(rest_);
  }

  void operator()(auto&... values) { (get(values), ...); }
  bool succeeded() const { return is_good_ && rest_.empty(); }

 private:
  void take(void* to, size_t size) {
    is_good_ = is_good_ && size <= rest_.size();
    if (!is_good_ || size == 0) return;
    std::memcpy(to, rest_.data(), size);
    rest_.remove_prefix(size);
  }

  template <class T>
  void get(T& value) {
    if constexpr (Sequence<T>) {
      uint32_t count = 0;
      get(count);
      is_good_ = is_good_ && count <= rest_.size();
      value.resize(is_good_ ? count : 0);
      if constexpr (Plain<typename T::value_type>)
        take(value.data(), value.size() * sizeof value[0]);
      else
        for (auto& element : value) get(element);
    } else if constexpr (Plain<T>) {
      take(&value, sizeof value);
    } else {
      fields(*this, value);
    }
  }

  std::string_view rest_;
  bool is_good_ = false;
};

}  // namespace

std::string encode(const ir::Kernel& kernel, const Specialization& specialization) {
  Writer writer;
  writer(std::string(kGeneratorId), kernel, specialization);
  return writer.finish();
}

std::string encode(const Image& image, std::string_view request) {
  Writer writer;
  writer(checksum_of(request), image);
  return writer.finish();
}

std::string_view generator_id() { return kGeneratorId; }

std::string encode_stored_kernel(const ir::Kernel& kernel, uint32_t barriers) {
  Writer writer;
  writer(kernel, barriers);
  stored_fields(writer, kernel);
  return writer.finish();
}

std::optional<StoredKernel> decode_stored_kernel(std::string_view bytes) {
  Reader reader(bytes);
  StoredKernel stored;
  reader(stored.kernel, stored.barriers);
  stored_fields(reader, stored.kernel);
  return reader.succeeded() ? std::optional(std::move(stored)) : std::nullopt;
}

std::string encode(const Job& job) {
  Writer writer;
  writer(job);
  return writer.finish();
}

std::optional<Job> decode_job(std::string_view bytes) {
  Reader reader(bytes);
  Job job;
  reader(job);
  return reader.succeeded() ? std::optional(std::move(job)) : std::nullopt;
}

std::optional<Request> decode_request(std::string_view bytes) {
  Reader reader(bytes);
  Request request;
  std::string sender;
  reader(sender);
  if (sender != kGeneratorId) return {};
  reader(request.kernel, request.specialization);
  return reader.succeeded() ? std::optional(std::move(request)) : std::nullopt;
}

std::optional<Image> decode_image(std::string_view bytes, std::string_view request) {
  Reader reader(bytes);
  uint64_t answered = 0;
  Image image;
  reader(answered, image);
  if (!reader.succeeded() || answered != checksum_of(request)) return {};
  return image;
}

}  // namespace softwarp::engine::jit
