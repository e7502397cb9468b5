// Which arithmetic and matrix forms load, and what they become. The verdicts are those of
// ptxas 13.0.
#include <gtest/gtest.h>

#include <string>

#include "ptx/program.h"

namespace softwarp::ptx {
namespace {

ir::Kernel lower_body(const std::string& target, const std::string& body,
                      const std::string& options = "") {
  const std::string text = ".version 9.0\n.target " + target +
                           "\n.address_size 64\n.visible .entry k() {\n"
                           ".reg .b8 c; .reg .b16 h; .reg .b32 r, x; .reg .b64 l; .reg .pred p;\n" +
                           body + "\nret; }\n";
  return Program({{text, options}}).lower(0);
}

int count_of(ir::Op op, const ir::Kernel& kernel) {
  int count = 0;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) count += instruction.op == op ? 1 : 0;
  }
  return count;
}

TEST(Arithmetic, RefusesWhatTheTargetLacks) {
  struct Case {
    const char *without, *with, *body;
  };
  const Case cases[] = {
      {"sm_52", "sm_53", "add.f16x2 r, r, r;"},
      {"sm_60", "sm_61", "dp4a.u32.u32 r, r, r, r;"},
      {"sm_70", "sm_75", "tanh.approx.f32 r, r;"},
      {"sm_75", "sm_80", "fma.rn.bf16x2 r, r, r, r;"},
      {"sm_80", "sm_86", "min.xorsign.abs.f32 r, r, r;"},
      {"sm_86", "sm_89", "cvt.rn.satfinite.e4m3x2.f32 h, r, r;"},
      {"sm_89", "sm_90", "add.bf16x2 r, r, r;"},
      {"sm_89", "sm_90", "max.relu.s32 r, r, r;"},
      {"sm_89", "sm_90", "atom.global.add.noftz.bf16 h, [l], h;"},
      {"sm_90a", "sm_100", "add.f32x2 l, l, l;"},
      {"sm_120", "sm_120f", "cvt.rn.satfinite.e2m1x2.f32 c, r, r;"},
      {"sm_120a", "sm_100a", "cvt.rs.f16x2.f32 r, r, r, r;"},
      {"sm_70", "sm_75", "ldmatrix.sync.aligned.m8n8.x1.b16 {r}, [l];"},
      {"sm_75", "sm_80",
       "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,x}, {r,r,r,r}, {r,r}, {r,r};"},
      {"sm_90", "sm_90a",
       "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {r,x}, l, l, p, 1, 1, 0, 0;"},
      {"sm_100a", "sm_90a", "wgmma.fence.sync.aligned;"},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.body);
    EXPECT_THROW(lower_body(each.without, each.body), Error);
    EXPECT_EQ(lower_body(each.with, each.body).unsupported, "");
  }
}

TEST(Arithmetic, RefusesFormsThatDoNotExist) {
  for (const char* body :
       {"div.f32 r, r, r;", "mul.wide.u64 l, l, l;", "add.rz.f16x2 r, r, r;",
        "add.sat.bf16x2 r, r, r;", "cvt.s32.f32 r, r;", "cvt.sat.s32.s16 r, h;",
        "setp.ltu.s32 p, r, r;", "neg.u32 r, r;", "vadd4.u32.u32.u32 r, r.b8210, r, r;",
        "mma.sync.aligned.m16n8k4.row.col.f16.f16.f16.f16 {r,x}, {r}, {r}, {r,r};",
        "wgmma.mma_async.sync.aligned.m64n4k16.f16.f16.f16 {r}, l, l, p, 1, 1, 0, 0;"}) {
    EXPECT_THROW(lower_body("sm_90a", body), Error) << body;
  }
}

TEST(Arithmetic, ContractsUnlessTheImageForbidsIt) {
  const std::string singles = "ld.u32 r, [l]; mul.f32 x, r, r; add.f32 x, x, r; st.u32 [l], x;";
  EXPECT_EQ(count_of(ir::Op::Fma, lower_body("sm_90", singles)), 1);
  EXPECT_EQ(count_of(ir::Op::Fma, lower_body("sm_90", singles, "--fmad false")), 0);
  EXPECT_EQ(count_of(ir::Op::Fma, lower_body("sm_90", singles, "-O0")), 0);
  EXPECT_EQ(count_of(ir::Op::Fma, lower_body("sm_90", singles, "--opt-level 0")), 0);
  EXPECT_EQ(count_of(ir::Op::Fma, lower_body("sm_90, debug", singles)), 0);
}

TEST(Arithmetic, KeepsEverydayFormsOutOfIntrinsics) {
  const ir::Kernel kernel = lower_body(
      "sm_90",
      "fma.rn.f16x2 r, r, r, r; fma.rn.bf16x2 r, r, r, r; cvt.rn.bf16x2.f32 r, r, r;"
      "cvt.rn.satfinite.e4m3x2.f32 h, r, r; cvt.rn.f16x2.e4m3x2 r, h; sin.approx.f32 r, r;"
      "lg2.approx.f32 r, r; tanh.approx.f32 r, r; dp4a.s32.s32 r, r, r, r; st.u32 [l], r;");
  EXPECT_EQ(count_of(ir::Op::Call, kernel), 0);
}

}  // namespace
}  // namespace softwarp::ptx
