// How a profiled process tells `softwarp profile` what it saw: it appends records to a file of its
// own in the folder that SOFTWARP_PROFILE_DIR names. The file is mapped, so a process that crashes
// loses nothing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "device/stream/cost.h"
#include "profile/measurement.h"

namespace softwarp::profile {

inline constexpr const char* kSpoolVariable = "SOFTWARP_PROFILE_DIR";
// A file that ends too early gets this at the end of its name.
inline constexpr const char* kCutShortSuffix = ".incomplete";

enum class EventKind : uint8_t { Call, Kernel, Copy, Fill, Range, Mark, Library };

// Something on the timeline. Times are the host's monotonic clock, in nanoseconds.
struct Event {
  EventKind kind = EventKind::Call;
  uint32_t name = 0;  // the number of a Name record; for a kernel, of a Measurement record
  uint32_t device = 0;
  uint64_t track = 0;  // a stream for work on the device, else a thread
  uint64_t start = 0;
  uint64_t duration = 0;
  uint64_t bytes = 0;
  uint64_t operations = 0;  // of a library call
  device::Unit unit = device::Unit::Fp32;
  bool has_failed = false;   // a kernel's measurement says that for itself
  uint32_t launched_at = 0;  // of a kernel: one more than the number of a Python line's Name
  // With Settings::times_queueing: how long before its start work was queued, and by which thread.
  uint64_t queued_for = 0;
  uint64_t queued_by = 0;
};

// Records of each kind are numbered from 0 in their file, whose unused end is zeros.
enum class RecordKind : uint8_t { None, Name, Kernel, Measurement, Event };

struct Record {
  RecordKind kind = RecordKind::None;
  uint32_t kernel = 0;  // of a Measurement
  std::string_view bytes;
};

std::string encode(const KernelInfo& kernel);
std::string encode(const Measurement& measurement);
std::string encode(const Event& event);
KernelInfo decode_kernel(std::string_view bytes);
Measurement decode_measurement(std::string_view bytes);
Event decode_event(std::string_view bytes);

std::string frame(const Record& record);

// Takes the first record off `file`. False at the end, and at a record that was cut short.
bool take_record(std::string_view& file, Record& record);

}  // namespace softwarp::profile
