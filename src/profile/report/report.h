// All that the processes of one run spooled, in order and summed by kernel.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arch/gpu.h"
#include "profile/model/machine.h"
#include "profile/model/time_model.h"
#include "profile/settings.h"
#include "profile/spool.h"

namespace softwarp::profile {

struct Comparison;

struct KernelEntry {
  KernelInfo info;
  std::string name;  // for people
};

// What a launch has between <<< and >>>.
struct Configuration {
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{1, 1, 1};
  uint32_t dynamic_shared = 0;

  auto operator<=>(const Configuration&) const = default;
  // "<<<32x32, 256>>>"
  [[nodiscard]] std::string text() const;
};

// What one or more launches measured. It stays encoded, since a run may have very many.
struct Outcome {
  const KernelEntry* kernel = nullptr;
  std::string_view encoded;
  uint64_t launches = 0;
  uint64_t first_launch = 0;  // among all launches, in order of start
  double ns = 0;              // estimated, for one launch
  uint64_t repeats = 0;       // the launches of its kernel in its configuration
};

// A row of the timeline.
struct Track {
  enum class Kind : uint8_t { Calls, Annotations, Stream };

  uint32_t process = 0;
  Kind kind = Kind::Calls;
  uint64_t number = 0;  // of the thread or the stream

  auto operator<=>(const Track&) const = default;
  // "Stream 7"
  [[nodiscard]] std::string name() const;
};

struct TimedEvent {
  Event event;  // its start counts from the first event's
  uint32_t process = 0;
  std::string_view name;
  Outcome* outcome = nullptr;    // of a kernel
  std::string_view launched_at;  // its Python line, if it has one

  [[nodiscard]] Track track() const;
};

struct Total {
  uint64_t launches = 0;
  uint64_t failed_launches = 0;
  uint64_t sampled_launches = 0;
  double ns = 0;
  std::map<std::string_view, double> gated;          // sums of the metrics that --baseline compares
  std::vector<const Outcome*> outcomes;              // those that take the most time first
  std::map<std::string_view, uint64_t> launched_at;  // launches, by their Python line
};

// The Python line that made the most of its launches, or nothing.
std::string_view usual_line(const Total& total);

struct ConfigurationTotal : Total {
  Configuration configuration;
};

struct KernelTotal : Total {
  const KernelEntry* kernel = nullptr;
  std::vector<ConfigurationTotal> configurations;  // those that take the most time first
};

// The calls of one function of a library.
struct LibraryTotal {
  std::string_view name;
  uint64_t calls = 0;
  uint64_t operations = 0;
  uint64_t bytes = 0;
  double ns = 0;     // estimated
  Estimate longest;  // of its calls
};

struct Analysis {
  Measurement measurement;
  arch::Occupancy occupancy;
  Estimate estimate;
};

class Report {
 public:
  Report(arch::Gpu gpu, std::string command)
      : gpu(std::move(gpu)), machine(measured_machine(this->gpu)), command(std::move(command)) {}
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report() = default;

  // Takes every file of a spool folder, and finishes.
  void read_folder(const std::string& folder);
  void add_file(uint32_t process, std::string contents);
  void finish();

  [[nodiscard]] Analysis analyse(const Outcome& outcome) const;
  [[nodiscard]] Estimate estimate_call(const Event& library_call) const;
  // Of any work on the device. 0 for other events.
  [[nodiscard]] double estimated_ns(const TimedEvent& timed) const;

  const arch::Gpu gpu;
  const Machine machine;
  const std::string command;
  SampleMode sample = SampleMode::Never;
  std::map<uint32_t, std::string> programs;  // by process
  std::vector<TimedEvent> events;
  std::vector<KernelTotal> kernels;         // those that take the most time first
  std::vector<LibraryTotal> library_calls;  // in the same order
  uint64_t launches = 0;
  uint64_t failed_operations = 0;  // other than kernels
  uint64_t refused_launches = 0;   // which are not among those
  double ns = 0;                   // of the launches
  bool is_incomplete = false;      // some process could not write all that it saw

 private:
  void sum_kernels(const std::vector<Outcome*>& in_order);
  void sum_library_calls();

  std::deque<std::string> files_;
  std::deque<KernelEntry> entries_;
  std::deque<Outcome> outcomes_;
};

// Of one command, on one GPU each.
using Reports = std::vector<std::unique_ptr<Report>>;

// The forms of a report. A summary leaves out what matters least, unless `shows_all`.
std::string summary_text(const Report& report, bool shows_all = false);
void write_json(const Reports& reports, const std::string& path);
void write_trace(const Report& report, const std::string& path);
// Without reports there must be a comparison.
void write_page(const Reports& reports, const Comparison* comparison, const std::string& path);

}  // namespace softwarp::profile
