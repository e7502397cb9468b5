// A load through the read-only path (ld.global.nc, or a texture) may give stale data if the same
// launch has written it, whatever orders the two. A write after the last such load does no harm,
// and kernels that work in place make it.
#include <fmt/core.h>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

class ReadOnlyLoads final : public Rule {
 public:
  static constexpr Stage kStage = Stage::Last;
  static constexpr bool kIsScreened = true;
  using Rule::Rule;

  static bool applies(const LaunchState& launch) { return launch.facts->has_read_only_loads; }

  void visit(const Visit& visit) override {
    const bool is_read_only =
        (visit.step.instruction.flags & ir::kReadOnly) != 0 || visit.site.fetches;
    if (!is_read_only || !visit.shadow->may_have_writes()) return;
    for (const uint32_t lane : engine::Lanes(visit.mask)) {
      visit.shadow->find_write(visit.addresses[lane], visit.size,
                               [&](Record write, uint64_t address) {
                                 if ((visit.site.unused_bytes >> address % 32 & 1) != 0)
                                   return false;
                                 report(visit, lane, write, address);
                                 return true;
                               });
    }
  }

 private:
  void report(const Visit& visit, uint32_t lane, Record write, uint64_t address) const {
    const uint32_t written_at = block_.facts().sites[launch_.format.site(write)].origin;
    launch_.note(Kind::Race, written_at, visit.site.origin, [&](Finding& finding) {
      const BlockOrder::Event event = event_of(launch_.format, write);
      const std::string writer = launch_.actor_name(event.actor, event.block, event.thread);
      const std::string reader = block_.thread_name(visit.thread(lane));
      finding.message = fmt::format(
          "{} writes {}, and {} then reads it through the read-only cache, which need not see that",
          writer, launch_.byte_name(visit.space, address, visit.object), reader);
      finding.fix = fmt::format("Use {} only for memory that the kernel does not write.",
                                visit.site.fetches ? "a texture" : "__ldg and const __restrict__");
      finding.places.push_back(block_.facts().place(written_at, "write by " + writer));
      finding.places.push_back(block_.facts().place(visit.site.origin, "read by " + reader));
      visit.object->region->add_context(finding);
    });
  }
};

const Registration<ReadOnlyLoads> registration("read-only loads");

}  // namespace
}  // namespace softwarp::check
