// The quick way to check a launch: show that no rule would find anything.
//
// An instrumented copy of the kernel runs, mostly as compiled code, and logs its accesses. The
// screen judges them a run at a time, and more strictly than the rules. It reports nothing. At its
// first doubt it stops the launch and puts back what that has overwritten; the rules then watch it
// from the start.
#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "check/kernel/screen/block_screen.h"
#include "check/kernel/screen/global_screen.h"
#include "check/kernel/screen/instrument.h"

namespace softwarp::check {

class Screen final : engine::LogReaders {
 public:
  static bool suits(const LaunchState& launch);

  // `code` has been made for these cares.
  Screen(LaunchState& launch, const Instrumented& code, Cares cares);

  // Runs the launch to its end, or else throws a Doubt and leaves memory as it was.
  Clearance run();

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

  bool wants_one_thread() const override;
  engine::LogReader& add_reader() override;

  LaunchState& launch_;
  const Instrumented& code_;
  const Cares cares_;
  Footprints footprints_;
  std::mutex mutex_;
  std::deque<Reader> readers_;
  std::optional<Doubt> doubt_;
};

}  // namespace softwarp::check
