// The quick way to check a launch: show that no rule would find anything.
//
// An instrumented copy of the kernel runs, mostly as compiled code, and logs its accesses. The
// screen judges them a run at a time, and more strictly than the rules. It reports nothing. At its
// first doubt it stops the launch and puts back what that has overwritten; the rules then watch it
// from the start.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "check/kernel/screen/block_screen.h"
#include "check/kernel/screen/global_screen.h"
#include "check/kernel/screen/instrument.h"

namespace softwarp::check {

// A screened launch runs alone: no other may see, or change, what it may yet take back. Launches
// that the rules watch run beside each other. They may wait for work to come, so the screen never
// waits for them.
class Turn {
 public:
  explicit Turn(bool wants_to_be_alone);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  static bool is_any_alone();
  bool is_alone() const { return is_alone_; }
  void admit_others();

 private:
  bool is_alone_ = false;
};

class Screen final : engine::LogReaders {
 public:
  static bool suits(const LaunchState& launch);

  Screen(LaunchState& launch, const Instrumented& code, bool wants_one_thread)
      : launch_(launch), code_(code), wants_one_thread_(wants_one_thread) {}

  // Gives nothing if the launch has run to its end and is clean. Otherwise memory is as it was.
  // `uses_tags` is set if the launch turns out to need them.
  std::optional<engine::Fault> run(std::atomic<bool>& uses_tags);
  const std::vector<std::unique_ptr<Footprint>>& footprints() const { return footprints_->all(); }

 private:
  class Reader final : public engine::LogReader {
   public:
    explicit Reader(Screen& screen);

    void begin_block(engine::Dim3 index) override;
    void read(engine::Log log, std::span<const std::byte> entries) override;
    void abandon(engine::Log log, std::span<const std::byte> entries) override;

    BlockScreen in_block;

   private:
    Screen& screen_;
    GlobalScreen global_;
  };

  std::optional<engine::Fault> attempt(bool uses_tags);
  bool wants_one_thread() const override { return wants_one_thread_; }
  engine::LogReader& add_reader() override;

  LaunchState& launch_;
  const Instrumented& code_;
  const bool wants_one_thread_;
  std::optional<Footprints> footprints_;
  std::mutex mutex_;
  std::deque<Reader> readers_;
};

}  // namespace softwarp::check
