#include "profile/spool.h"

#include <type_traits>

namespace softwarp::profile {
namespace {

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T, class Plain>
concept Is = std::is_same_v<std::remove_const_t<T>, Plain>;

// Each type lists its fields once, for both the writer and the reader.
void fields(auto& io, Is<Place> auto& x) { io(x.file, x.line); }
void fields(auto& io, Is<KernelInfo> auto& x) { io(x.name, x.places); }
void fields(auto& io, Is<LineCounts> auto& x) { io(x.place, x.counts.values); }
void fields(auto& io, Is<Path> auto& x) { io(x.cycles, x.trips); }
void fields(auto& io, Is<Request> auto& x) { io(x.mask, x.units, x.ideal_units, x.offsets); }
void fields(auto& io, Is<Traffic> auto& x) {
  io(x.requests, x.units, x.ideal_units, x.cycles, x.ideal_cycles, x.bytes, x.distinct_bytes,
     x.tags);
}
void fields(auto& io, Is<Extent> auto& x) { io(x.low, x.high); }
void fields(auto& io, Is<Sampling> auto& x) { io(x.blocks, x.error, x.depends_on_data); }
void fields(auto& io, Is<Site> auto& x) {
  io(x.place, x.memory, x.operation, x.width, x.is_float, x.form, x.traffic, x.worst, x.extent);
}
void fields(auto& io, Is<CacheTraffic> auto& x) {
  io(x.l1_load_hits, x.l1_store_hits, x.l2_read_sectors, x.l2_write_sectors, x.l2_read_requests,
     x.l2_write_requests, x.l2_misses, x.dram_read_bytes, x.dram_write_bytes, x.lone_reads,
     x.lone_writes, x.partial_writes, x.l1_sampling, x.l2_sampling);
}
void fields(auto& io, Is<Shape> auto& x) {
  auto& block = x.resources;
  io(x.grid, x.block, x.registers_estimated, x.has_stack, x.spill_bytes, block.threads,
     block.registers, block.static_shared, block.dynamic_shared, block.shared_opt_in,
     block.carveout_percent, block.barriers);
}
void fields(auto& io, Is<Measurement> auto& x) {
  io(x.shape, x.sampling, x.failed, x.lines, x.sites, x.caches, x.all_blocks, x.longest_block,
     x.atomic_cycles);
}
void fields(auto& io, Is<Event> auto& x) {
  io(x.kind, x.name, x.device, x.track, x.start, x.duration, x.bytes, x.operations, x.unit,
     x.has_failed, x.launched_at, x.queued_for, x.queued_by);
}

constexpr size_t kLongestNumber = 10;

// Numbers take seven bits a byte, since most counts are zero. Returns the end.
char* spell(uint64_t bits, char* to) {
  for (; bits >= 0x80; bits >>= 7) *to++ = static_cast<char>(bits | 0x80);
  *to++ = static_cast<char>(bits);
  return to;
}

struct Writer {
  std::string out;
  size_t used = 0;

  void operator()(const auto&... values) { (put(values), ...); }

  char* room_for(size_t size) {
    if (out.size() - used < size) out.resize(2 * (used + size));
    return out.data() + used;
  }
  template <Scalar T>
  void put(const T& value) {
    const char* end = spell(static_cast<uint64_t>(value), room_for(kLongestNumber));
    used = end - out.data();
  }
  void put(std::string_view text) {
    put(text.size());
    used += text.copy(room_for(text.size()), text.size());
  }
  void put(const std::string& text) { put(std::string_view(text)); }
  template <class T, size_t N>
  void put(const std::array<T, N>& values) {
    char* end = room_for(kLongestNumber * N);
    for (const T value : values) end = spell(value, end);
    used = end - out.data();
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(values.size());
    for (const T& value : values) put(value);
  }
  template <class T>
  void put(const T& record) {
    fields(*this, record);
  }
};

struct Reader {
  std::string_view in;
  bool cut_short = false;

  void operator()(auto&... values) { (get(values), ...); }

  template <Scalar T>
  void get(T& value) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(in.front());
      in.remove_prefix(1);
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        value = static_cast<T>(bits);
        return;
      }
    }
    cut_short = true;
  }
  size_t length() {
    size_t size = 0;
    get(size);
    cut_short = cut_short || size > in.size();
    return cut_short ? 0 : size;
  }
  std::string_view bytes() {
    const size_t size = length();
    const std::string_view taken = in.substr(0, size);
    in.remove_prefix(size);
    return taken;
  }
  void get(std::string& text) { text = bytes(); }
  template <class T, size_t N>
  void get(std::array<T, N>& values) {
    for (T& value : values) get(value);
  }
  template <class T>
  void get(std::vector<T>& values) {
    values.resize(length());
    for (T& value : values) get(value);
  }
  template <class T>
  void get(T& record) {
    fields(*this, record);
  }
};

std::string written(const auto&... values) {
  constexpr size_t kUsualSize = 1000;
  Writer writer{std::string(kUsualSize, '\0')};
  writer(values...);
  writer.out.resize(writer.used);
  return std::move(writer.out);
}

template <class T>
T read(std::string_view bytes) {
  T value;
  Reader{bytes}(value);
  return value;
}

}  // namespace

std::string encode(const KernelInfo& kernel) { return written(kernel); }
std::string encode(const Measurement& measurement) { return written(measurement); }
std::string encode(const Event& event) { return written(event); }
KernelInfo decode_kernel(std::string_view bytes) { return read<KernelInfo>(bytes); }
Measurement decode_measurement(std::string_view bytes) { return read<Measurement>(bytes); }
Event decode_event(std::string_view bytes) { return read<Event>(bytes); }

std::string frame(const Record& record) {
  return written(record.kind, record.kernel, record.bytes);
}

bool take_record(std::string_view& file, Record& record) {
  Reader reader{file};
  reader(record.kind, record.kernel);
  record.bytes = reader.bytes();
  file = reader.in;
  return !reader.cut_short && record.kind != RecordKind::None;
}

}  // namespace softwarp::profile
