// What a kernel hears from other work through memory, and what its children follow. This rule
// reports nothing: the history of operations finds the races, by the order that is gathered here.
#include <array>
#include <utility>

#include "check/families.h"
#include "check/host/managed_pages.h"
#include "check/host/watch.h"
#include "check/kernel/state/rule.h"
#include "ir/intrinsic.h"

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::Step;

bool calls_runtime(const ir::Instruction& instruction) {
  return instruction.op == ir::Op::Call &&
         instruction.intrinsic == ir::Intrinsic::call_device_runtime;
}

class OutsideSignals final : public Rule {
 public:
  // The screen runs such a kernel only while nobody has anything to tell it.
  static constexpr bool kIsScreened = true;
  using Rule::Rule;
  ~OutsideSignals() override { set_launchers_knowledge(nullptr); }

  static bool applies(const LaunchState& launch) {
    return launch.facts->listens || launch.facts->calls_runtime;
  }
  static bool watches(const Common&, const ir::Instruction& instruction) {
    return instruction.op == ir::Op::Call || instruction.op == ir::Op::Atomic ||
           instruction.order != ir::Order::Weak;
  }

  void before(const Step& step) override {
    if (!calls_runtime(step.instruction)) return;
    LaunchOrder& order = launch_.order;
    for_children_ =
        order.outbox->knowledge(order.add_release(block_.order.publish(step.warp, step.mask)));
    set_launchers_knowledge(&for_children_);
  }

  void visit(const Visit& visit) override {
    if (!visit.site.listens || visit.object == nullptr) return;
    reading_ |= visit.mask;
    size_ = visit.size;
    for (const uint32_t lane : Lanes(visit.mask)) addresses_[lane] = visit.addresses[lane];
    if (HostWatch::can_watch(*visit.object->region)) reading_from_host_ |= visit.mask;
  }

  // Only now is it sure that the writer of what the lanes have read has posted it.
  void after(const Step& step) override {
    if (calls_runtime(step.instruction)) set_launchers_knowledge(nullptr);
    if (reading_ == 0) return;
    Inbox& inbox = *launch_.order.inbox;
    if (const uint32_t lanes = std::exchange(reading_from_host_, 0); lanes != 0) {
      for (const Object* object : launch_.parameters) {
        if (object != nullptr && inbox.may_hear_host()) take_in_host_writes(*object->region);
      }
      if (inbox.may_hear_host()) hear(step, lanes, inbox.read_from_host());
    }
    for (uint32_t rest = std::exchange(reading_, 0); rest != 0 && inbox.may_have_news();) {
      const uint64_t address = addresses_[*Lanes(rest)];
      uint32_t lanes = 0;
      for (const uint32_t lane : Lanes(rest))
        lanes |= uint32_t{addresses_[lane] == address} << lane;
      hear(step, lanes, inbox.read(address, size_));
      rest &= ~lanes;
    }
  }

 private:
  // Without a fence or an acquire, only the work that follows the launch learns of it.
  void hear(const Step& step, uint32_t lanes, uint32_t epoch) {
    if (epoch == 0 || !block_.facts().orders_across_blocks) return;
    block_.order.hear(step.warp, lanes, epoch, acquires(step.instruction.order));
  }

  uint32_t reading_ = 0, reading_from_host_ = 0;
  uint32_t size_ = 0;
  std::array<uint64_t, ir::kWarpSize> addresses_{};
  VectorClock for_children_;
};

const Registration<OutsideSignals> registration("signals");

}  // namespace
}  // namespace softwarp::check
