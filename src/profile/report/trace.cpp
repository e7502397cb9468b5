// The timeline in the JSON trace format that Perfetto opens.
#include <fmt/core.h>

#include <map>
#include <unordered_map>

#include "profile/report/json.h"

namespace softwarp::profile {
namespace {

// The format wants the slices of one track to nest, which NVTX's start and end ranges need not do.
class Tracks {
 public:
  explicit Tracks(OutputFile& file) : file_(file) {}

  uint32_t number_for(const TimedEvent& timed) {
    const uint64_t end = timed.event.start + timed.event.duration;
    const std::string name = track_name(timed.event);
    std::vector<Track>& tracks = tracks_[{timed.process, name}];
    for (Track& track : tracks) {
      auto& open = track.open_ends;
      while (!open.empty() && open.back() <= timed.event.start) open.pop_back();
      if (!open.empty() && open.back() < end) continue;
      open.push_back(end);
      return track.number;
    }
    tracks.push_back({++count_, {end}});
    file_ << dump({{"ph", "M"},
                   {"name", "thread_name"},
                   {"pid", timed.process},
                   {"tid", count_},
                   {"args", Json{{"name", name}}}})
          << ",\n";
    return count_;
  }

 private:
  struct Track {
    uint32_t number;
    std::vector<uint64_t> open_ends;
  };

  OutputFile& file_;
  std::map<std::pair<uint32_t, std::string>, std::vector<Track>> tracks_;
  uint32_t count_ = 0;
};

}  // namespace

void write_trace(const Report& report, const std::string& path) {
  OutputFile file(path);
  file << R"({"displayTimeUnit":"ns","otherData":)"
       << dump({{"command", report.command},
                {"gpu", report.gpu.product},
                {"clock", "Times are those of the CPU that stood in for the GPU."}})
       << ",\n\"traceEvents\":[\n";
  Tracks tracks(file);
  std::unordered_map<std::string_view, std::string> quoted;
  for (const TimedEvent& timed : report.events) {
    const Event& event = timed.event;
    const uint32_t track = tracks.number_for(timed);
    std::string& name = quoted[timed.name];
    if (name.empty()) name = dump(timed.name);
    file << fmt::format(
        R"({{"ph":"{}","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03})",
        event.kind == EventKind::Mark ? "i" : "X", name_of(event.kind), name, timed.process, track,
        event.start / 1000, event.start % 1000, event.duration / 1000, event.duration % 1000);
    if (timed.outcome != nullptr) {
      file << fmt::format(R"(,"args":{{"device":{},"estimated_gpu_ns":{}}})", event.device,
                          timed.outcome->ns);
    } else if (event.bytes != 0) {
      file << fmt::format(R"(,"args":{{"bytes":{}}})", event.bytes);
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
