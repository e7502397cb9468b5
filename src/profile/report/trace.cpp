// The timeline in the JSON trace format that Perfetto opens.
#include <map>
#include <unordered_map>

#include "profile/names.h"
#include "profile/report/json.h"
#include "profile/report/output_file.h"

namespace softwarp::profile {
namespace {

// The format wants the slices of one row to nest, which NVTX's start and end ranges need not do.
class Rows {
 public:
  explicit Rows(OutputFile& file) : file_(file) {}

  uint32_t number_for(const TimedEvent& timed) {
    const uint64_t end = timed.event.start + timed.event.duration;
    std::vector<Row>& rows = rows_[timed.track()];
    for (Row& row : rows) {
      auto& open = row.open_ends;
      while (!open.empty() && open.back() <= timed.event.start) open.pop_back();
      if (!open.empty() && open.back() < end) continue;
      open.push_back(end);
      return row.number;
    }
    rows.push_back({++count_, {end}});
    file_ << dump({{"ph", "M"},
                   {"name", "thread_name"},
                   {"pid", timed.process},
                   {"tid", count_},
                   {"args", Json{{"name", timed.track().name()}}}})
          << ",\n";
    return count_;
  }

 private:
  struct Row {
    uint32_t number;
    std::vector<uint64_t> open_ends;
  };

  OutputFile& file_;
  std::map<Track, std::vector<Row>> rows_;
  uint32_t count_ = 0;
};

std::string launch_members(const Outcome& outcome) {
  const Shape shape = decode_measurement(outcome.encoded).shape;
  return members_of({{"estimated_gpu_ns", static_cast<uint64_t>(outcome.ns)},
                     {"symbol", outcome.kernel->info.name},
                     {"grid", shape.grid},
                     {"block", shape.block},
                     {"registers", shape.resources.registers},
                     {"static_shared", shape.resources.static_shared},
                     {"dynamic_shared", shape.resources.dynamic_shared}});
}

}  // namespace

void write_trace(const Report& report, const std::string& path) {
  OutputFile file(path);
  file << R"({"displayTimeUnit":"ns","otherData":)"
       << dump({{"command", report.command},
                {"gpu", report.gpu.product},
                {"clock", "Times are those of the CPU that stood in for the GPU."}})
       << ",\n\"traceEvents\":[\n";
  Rows rows(file);
  // By the address of the name, which the report keeps once and which may be very long.
  std::unordered_map<const char*, std::string> quoted;
  std::unordered_map<const Outcome*, std::string> launches;
  for (const TimedEvent& timed : report.events) {
    const Event& event = timed.event;
    const uint32_t row = rows.number_for(timed);
    std::string& name = quoted[timed.name.data()];
    if (name.empty()) name = dump(timed.name);
    file << (event.kind == EventKind::Mark ? R"({"ph":"i","cat":")" : R"({"ph":"X","cat":")")
         << name_of(event.kind) << R"(","name":)" << name;
    file.print(FMT_COMPILE(R"(,"pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03})"), timed.process,
               row, event.start / 1000, event.start % 1000, event.duration / 1000,
               event.duration % 1000);
    if (timed.outcome != nullptr) {
      std::string& members = launches[timed.outcome];
      if (members.empty()) members = launch_members(*timed.outcome);
      file.print(FMT_COMPILE(R"(,"args":{{"device":{},"stream":{},{}}})"), event.device,
                 event.track, members);
    } else if (event.kind == EventKind::Library) {
      file.print(FMT_COMPILE(R"(,"args":{{"operations":{},"bytes":{},"estimated_gpu_ns":{}}})"),
                 event.operations, event.bytes,
                 static_cast<uint64_t>(report.estimate_call(event).ns));
    } else if (event.bytes != 0) {
      file.print(FMT_COMPILE(R"(,"args":{{"bytes":{},"stream":{},"estimated_gpu_ns":{}}})"),
                 event.bytes, event.track, static_cast<uint64_t>(report.estimated_ns(timed)));
    }
    file << "},\n";
  }
  const uint32_t first_process = report.events.empty() ? 0 : report.events.front().process;
  file << dump({{"ph", "M"},
                {"name", "process_name"},
                {"pid", first_process},
                {"args", Json{{"name", report.command}}}})
       << "\n]}\n";
  file.finish();
}

}  // namespace softwarp::profile
