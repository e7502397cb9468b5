#include "profile/probe/kernels.h"

#include <fmt/core.h>

#include <algorithm>

namespace softwarp::profile {
namespace {

constexpr int kChains = 8;

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string kernel(std::string_view name, const std::string& body) {
  return fmt::format(R"(
.visible .entry {}(.param .u64 p_result, .param .u64 p_argument, .param .u32 p_count) {{
  .reg .u64 %result, %argument, %start, %now;
  .reg .u32 %count, %round;
  .reg .pred %p;
  ld.param.u64 %result, [p_result];
  ld.param.u64 %argument, [p_argument];
  ld.param.u32 %count, [p_count];
{}  ret;
}}
)",
                     name, body);
}

// The last value is stored too, or ptxas would drop the chain.
std::string chain(std::string_view name, std::string_view type, std::string_view setup,
                  const std::string& step) {
  return kernel(
      name, fmt::format(R"(  .reg .{0} %x, %y;
{1}
  neg.s32 %round, %count;
  mov.u64 %start, 0;
again:
  .pragma "nounroll";
  setp.eq.s32 %p, %round, 0;
  @%p mov.u64 %start, %clock64;
{2}  add.s32 %round, %round, 1;
  setp.lt.s32 %p, %round, {3};
  @%p bra again;
  mov.u64 %now, %clock64;
  sub.u64 %now, %now, %start;
  st.global.u64 [%result], %now;
  st.global.{0} [%result+8], %x;
)",
                        type, setup, repeated("  " + step + "\n", kStepsPerRound), kTimedRounds));
}

constexpr std::string_view kSharedRing = R"(  .shared .align 4 .b8 ring[4096];
  .reg .u32 %base;
  mov.u32 %base, ring;
  mov.u32 %round, 0;
link:
  add.u32 %x, %round, 132;
  and.b32 %x, %x, 4095;
  add.u32 %x, %x, %base;
  add.u32 %y, %round, %base;
  st.shared.u32 [%y], %x;
  add.u32 %round, %round, 4;
  setp.lt.u32 %p, %round, 4096;
  @%p bra link;)";

std::string arithmetic_chain(std::string_view type) {
  return chain(fmt::format("chain_{}", type), type,
               fmt::format("  cvt.rn.{0}.u64 %y, %argument;\n  mov.{0} %x, %y;", type),
               fmt::format("fma.rn.{} %x, %x, %y, %y;", type));
}

std::string peak(std::string_view type) {
  std::string setup;
  std::string steps;
  std::string sum;
  for (int i = 0; i < kChains; ++i) {
    setup += fmt::format("  add.{} %x{}, %y, {}.0;\n", type, i, i + 1);
    steps += fmt::format("  fma.rn.{0} %x{1}, %x{1}, 0.5, %y;\n", type, i);
    sum += fmt::format("  add.{} %y, %y, %x{};\n", type, i);
  }
  return kernel(fmt::format("peak_{}", type),
                fmt::format(R"(  .reg .{0} %y, %x<{1}>;
  mov.u32 %round, %tid.x;
  cvt.rn.{0}.u32 %y, %round;
{2}again:
{3}  sub.s32 %count, %count, 1;
  setp.gt.s32 %p, %count, 0;
  @%p bra again;
{4}  setp.lt.{0} %p, %y, 0.0;
  @%p st.global.{0} [%result], %y;
)",
                            type, kChains, setup, repeated(steps, kStepsPerRound / kChains), sum));
}

// It ends after `count` rounds even if the clock stands still.
constexpr const char* kSpin = R"(  cvt.u64.u32 %argument, %count;
  mov.u64 %start, %clock64;
again:
  mov.u64 %now, %clock64;
  sub.u64 %now, %now, %start;
  sub.u32 %count, %count, 1;
  setp.lt.u64 %p, %now, %argument;
  setp.ne.and.u32 %p, %count, 0, %p;
  @%p bra again;
  st.global.u64 [%result], %now;
)";

}  // namespace

std::string probe_ptx(arch::Capability capability) {
  const char* from_argument = "  mov.u64 %x, %argument;";
  return fmt::format(".version 6.3\n.target sm_{}\n.address_size 64\n", std::min(capability, 75)) +
         chain("chain_shared", "u32", kSharedRing, "ld.volatile.shared.u32 %x, [%x];") +
         chain("chain_l1", "u64", from_argument, "ld.global.ca.u64 %x, [%x];") +
         chain("chain_l2", "u64", from_argument, "ld.global.cg.u64 %x, [%x];") +
         arithmetic_chain("f32") + arithmetic_chain("f64") + peak("f32") + peak("f64") +
         kernel("spin", kSpin);
}

}  // namespace softwarp::profile
