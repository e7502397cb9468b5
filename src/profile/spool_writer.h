// A process's end of the spool.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "profile/spool.h"

namespace softwarp::profile {

uint64_t now_ns();
uint64_t thread_number();

// Safe from many threads. After a fork the child starts a file of its own.
class SpoolWriter {
 public:
  explicit SpoolWriter(std::string folder) : folder_(std::move(folder)) {}
  SpoolWriter(const SpoolWriter&) = delete;
  SpoolWriter& operator=(const SpoolWriter&) = delete;
  ~SpoolWriter();

  void write(Event event, std::string_view name);
  // `kernel` is an encoded KernelInfo. A launch that repeats an earlier one costs only its event.
  void write(Event event, std::string_view kernel, const Measurement& measurement,
             std::string_view launched_at = {});

 private:
  using Numbers = std::unordered_map<uint64_t, uint32_t>;  // by the hash of a record

  void open_if_needed();
  uint32_t number_of(Numbers& numbers, const Record& record);
  void append(const Record& record);
  bool make_room(size_t size);
  void close_file();

  std::mutex mutex_;
  std::string folder_;
  uint64_t generation_ = 0;  // of the process that opened the file
  std::string path_;         // empty if nothing can be written
  char* mapped_ = nullptr;
  size_t size_ = 0;
  size_t used_ = 0;
  Numbers names_, kernels_, measurements_;
};

}  // namespace softwarp::profile
