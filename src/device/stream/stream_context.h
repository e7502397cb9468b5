// A context's streams.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "device/base/context_state.h"
#include "device/stream/busy_streams.h"
#include "device/stream/stream.h"

namespace softwarp::device {

class StreamContext : public ContextState {
 public:
  // The stream is in Handles<Stream> until it is destroyed; its queued work still runs then.
  std::shared_ptr<Stream> create_stream(Stream::Kind kind, int priority = 0,
                                        std::shared_ptr<GreenContext> green = nullptr);
  void destroy_stream(Stream& stream);
  // All work that is submitted from now on, to any stream, starts after `milestone`. Here and
  // below, a green context narrows that to its own streams and the default ones.
  void hold_back(const Milestone& milestone, const std::shared_ptr<GreenContext>& green);
  const std::shared_ptr<Stream>& legacy_stream() const { return legacy_stream_; }
  std::shared_ptr<Stream> per_thread_stream();
  BusyStreams& busy_streams() { return busy_streams_; }
  std::vector<Milestone> tails_of_blocking_streams();  // of those that are busy
  // Fails, and invalidates the capture, if one of its streams is in one.
  void refuse_if_capturing() const;

  // As cudaDeviceSynchronize.
  void synchronize();
  // Only waits for the work that is queued now.
  void drain();
  bool is_idle();
  // Lends `submit` a stream that follows the work that is queued now. The host does not wait.
  void after_queued_work(const std::function<void(Stream&)>& submit,
                         const std::shared_ptr<GreenContext>& green = nullptr);

 protected:
  explicit StreamContext(Device& device);
  ~StreamContext() = default;

  void destroy_streams();

 private:
  struct Hold {
    Milestone milestone;
    std::shared_ptr<GreenContext> green;
  };

  std::vector<std::shared_ptr<Stream>> created_streams();

  const std::shared_ptr<Stream> legacy_stream_;
  BusyStreams busy_streams_;
  std::atomic<bool> has_blocking_streams_{false};

  std::mutex mutex_;                                     // guards the rest
  std::map<uint64_t, std::shared_ptr<Stream>> streams_;  // by id, until they are destroyed
  std::vector<Hold> holds_;                              // what new streams must wait for
};

}  // namespace softwarp::device
