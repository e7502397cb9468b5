// From PTX to the profiler's plan.
#include <gtest/gtest.h>

#include <algorithm>

#include "../ptx/modules.h"
#include "ir/passes/passes.h"
#include "profile/count/plan.h"

namespace softwarp::profile {
namespace {

Plan plan_of(const std::string& body) {
  const std::string text = ptx::module_text(ptx::kernel_text(body), "sm_90a", "8.3");
  ir::Kernel kernel = ptx::load(text).lower(0);
  ir::order_blocks(kernel);
  return make_plan(kernel);
}

uint64_t count(const std::string& body, Counter counter) {
  uint64_t sum = 0;
  for (const BlockPlan& block : plan_of(body).blocks) {
    for (const LineCost& line : block.lines) sum += line.per_warp[counter] + line.per_lane[counter];
  }
  return sum;
}

StepPlan access_of(const std::string& body) {
  const Plan plan = plan_of(body);
  EXPECT_EQ(plan.counted_steps, 1) << body;
  const auto found = std::ranges::find_if(plan.steps, &StepPlan::is_counted);
  return found != plan.steps.end() ? *found : StepPlan{};
}

TEST(Costs, TensorOperationsFollowTheShape) {
  const std::pair<const char*, uint64_t> cases[] = {
      {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {x,x,x,x}, {r,r,r,r}, {r,r}, {x,x,x,x};",
       2 * 16 * 8 * 16},
      {"mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r,r}, {r}, {r}, {r,r};", 2 * 8 * 8 * 16},
      {"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d,d}, {d}, {d}, {d,d};", 2 * 8 * 8 * 4},
      {"mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 0;",
       2 * 16 * 8 * 16},
      {"wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16 {r,r,r,r}, {r,r,r,r,r,r,r,r}, "
       "{r,r,r,r,r,r,r,r}, {r,r,r,r};",
       2 * 16 * 16 * 16},
      {"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {x,x,x,x}, d, d, 1, 1, 1, 0, 0;",
       2 * 64 * 8 * 16 / 4},
      {"wmma.load.c.sync.aligned.row.m16n16k16.f16 {r,r,r,r}, [d];", 0}};
  for (const auto& [body, operations] : cases)
    EXPECT_EQ(count(body, Counter::TensorOperations), operations) << body;
}

TEST(Costs, ArithmeticIsCountedAsThePtxHasIt) {
  const auto stored = [](const std::string& body, Counter counter) {
    return count(body + " st.global.b32 [d], r;", counter);
  };
  EXPECT_EQ(stored("fma.rn.f16x2 r, r, r, r;", Counter::HalfOperations), 4);
  EXPECT_EQ(stored("fma.rn.f16x2 r, r, r, r;", Counter::Ffma), 0);
  EXPECT_EQ(stored("fma.rn.f32 r, r, r, r;", Counter::Ffma), 1);
  EXPECT_EQ(stored("sin.approx.f32 r, r;", Counter::Ffma), 0);
  EXPECT_EQ(stored("sin.approx.f32 r, r;", Counter::SpecialSlots), 1);
  EXPECT_EQ(stored("cvt.rzi.s32.f32 r, x;", Counter::SpecialSlots), 1);
  EXPECT_EQ(stored("cvt.u32.u64 r, d;", Counter::IssueSlots), 1);
}

TEST(Costs, TheEffectsOfARowGiveItsOperation) {
  EXPECT_EQ(access_of("red.global.add.v2.f32 [d], {x,x};").operation, Operation::Reduction);
  EXPECT_EQ(access_of("atom.global.add.noftz.f16 h, [d], h;").operation, Operation::Atomic);
  EXPECT_EQ(access_of("cp.async.ca.shared.global [r], [d], 4;").operation, Operation::Copy);
  EXPECT_EQ(access_of("stmatrix.sync.aligned.m8n8.x1.shared.b16 [r], {r};").operation,
            Operation::Store);
  const StepPlan bulk = access_of(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [r], [d], 64, [r];");
  EXPECT_EQ(bulk.operation, Operation::Copy);
  EXPECT_EQ(bulk.form, Form::Bulk);
  EXPECT_EQ(bulk.uncounted_operands, 1);
  EXPECT_EQ(plan_of("mbarrier.init.shared.b64 [r], 1;").counted_steps, 0);
}

}  // namespace
}  // namespace softwarp::profile
