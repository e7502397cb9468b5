// Bulk copies, wgmma and tcgen05 read through the asynchronous proxy. They need not see what a
// thread has written, however well that is ordered, unless a proxy fence lies between the two.
//
// Any thread on the way may fence: the writer, or one that has learnt of the write. So the cluster
// keeps one clock of all that was known at any of its fences.
#include <fmt/core.h>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using ir::Role;

class ProxyFences final : public Rule {
 public:
  static constexpr Stage kStage = Stage::Last;
  using Rule::Rule;

  static bool applies(const LaunchState& launch) {
    const KernelFacts& facts = *launch.facts;
    return facts.has(Role::Product) || facts.has(Role::TensorWork) ||
           facts.has(Role::CopyToMbarrier) || facts.has(Role::CopyInGroup);
  }

  void visit(const Visit& visit) override {
    if (visit.actor == Actor::Thread || visit.actor == Actor::Copy ||
        visit.kind != ir::AccessKind::Read || visit.site.is_control(visit.operand)) {
      return;
    }
    const RecordFormat& format = launch_.format;
    Record last_fenced = 0;
    const uint32_t lane = *engine::Lanes(visit.mask);
    visit.shadow->find_write(
        visit.addresses[lane], visit.size, [&](Record write, uint64_t address) {
          if (write == last_fenced || format.actor(write) != Actor::Thread) return false;
          const BlockOrder::Event event = event_of(format, write);
          // The fences of other clusters are not seen here.
          if (event.block - block_.block_of_rank(0) < launch_.cluster_size() &&
              !block_.order.holds({&block_.cluster->signals.proxy_fenced}, event)) {
            report(visit, lane, write, address);
            return true;
          }
          last_fenced = write;
          return false;
        });
  }

 private:
  void report(const Visit& visit, uint32_t lane, Record write, uint64_t address) const {
    const uint32_t written_at = block_.facts().sites[launch_.format.site(write)].origin;
    launch_.note(Kind::Race, written_at, visit.site.origin, [&](Finding& finding) {
      const BlockOrder::Event event = event_of(launch_.format, write);
      const std::string writer = launch_.thread_name(event.block, event.thread);
      const std::string reader = launch_.actor_name(visit.actor, block_.number, visit.agent(lane));
      finding.message =
          fmt::format("{} writes {}, {} reads it, and no proxy fence lies between the two", writer,
                      launch_.byte_name(visit.space, address, visit.object), reader);
      finding.fix =
          "Put fence.proxy.async (cuda::ptx::fence_proxy_async) after the write and before the "
          "barrier that follows it. A barrier alone does not reach the asynchronous proxy.";
      finding.places.push_back(block_.facts().place(written_at, "write by " + writer));
      finding.places.push_back(block_.facts().place(visit.site.origin, "read by " + reader));
    });
  }
};

const Registration<ProxyFences> registration("proxy fences");

}  // namespace
}  // namespace softwarp::check
