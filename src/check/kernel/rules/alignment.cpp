// An address that is not a multiple of the size of its access.
#include <fmt/core.h>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

class Alignment final : public Rule {
 public:
  static constexpr Stage kStage = Stage::First;
  static constexpr bool kIsScreened = true;
  using Rule::Rule;

  uint32_t screen(const Visit& visit) override {
    // An intrinsic's row may ask for less than its size, and the engine's fault says how much.
    if ((visit.address_bits & (visit.size - 1)) == 0 || visit.site.op == ir::Op::Call)
      return visit.mask;
    uint32_t good = visit.mask;
    for (const uint32_t lane : engine::Lanes(visit.mask)) {
      if (visit.addresses[lane] % visit.size == 0) continue;
      report(visit, lane);
      good &= ~(1U << lane);
    }
    return good;
  }

 private:
  void report(const Visit& visit, uint32_t lane) const {
    const uint32_t origin = visit.site.origin;
    launch_.note(Kind::Misaligned, origin, origin, [&](Finding& finding) {
      finding.message = fmt::format(
          "{} {} {} bytes at {}, and the address is not a multiple of {}",
          block_.thread_name(visit.thread(lane)), verb_of(visit.kind), visit.size,
          launch_.byte_name(visit.space, visit.addresses[lane], visit.object), visit.size);
      finding.fix =
          "Cast a pointer to a wider type only if its address is a multiple of that type's size.";
      finding.places.push_back(block_.facts().place(origin, noun_of(visit.kind)));
      if (visit.object != nullptr) visit.object->region->add_context(finding);
    });
  }
};

const Registration<Alignment> registration("alignment");

}  // namespace
}  // namespace softwarp::check
