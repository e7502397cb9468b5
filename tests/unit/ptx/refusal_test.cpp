// What fails to load, and what the log says.
#include <gtest/gtest.h>

#include "modules.h"

namespace softwarp::ptx {
namespace {

void expect_refused(const std::string& text, const std::string& words) {
  const std::string log = log_of({{.text = text}});
  EXPECT_NE(log.find(words), std::string::npos) << text.substr(0, 400) << "\ngave: " << log;
}

TEST(Refusal, NamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"frobnicate.b32 r, r;", "Unknown instruction 'frobnicate.b32'"},
      {"mov.b32 q, 1;", "Unknown symbol 'q'"},
      {"bra nowhere;", "Unknown symbol 'nowhere'"},
      {"{ inner: } bra inner;", "Unknown symbol 'inner'"},
      {"{ .reg .b32 t; } mov.b32 t, 1;", "Unknown symbol 't'"},
      {".reg .b32 %r<4>; mov.b32 %r4, 1;", "Unknown symbol '%r4'"},
      {"again: again: ret;", "Duplicate definition of label 'again'"},
      {".reg .b32 r;", "Duplicate definition of 'r'"},
      {"add.u32 r, r, d;", ".b64 register does not fit"},
      {"add.u32 r, r, x;", ".f32 register does not fit"},
      {"add.u32 r, r;", "operands"},
      {"mov.b32 1, r;", "expected a register"},
      {"mov.sat.b32 r, r;", "does not take the modifier .sat"},
      {"@r ret;", "guard must be a .pred"},
      {"ld.global.u64 r, [d];", "does not fit"},
      {"ld.relaxed.global.u32 r, [d];", "a memory order and a scope go together"},
      {"ld.volatile.global.ca.u32 r, [d];", "only a weak access"},
      {"ld.acquire.gpu.local.u32 r, [d];", "only .global and .shared"},
      {"add.u32 r, r, %tid.x;", "only mov and cvt"},
      {".shared .u32 s; cvta.local.u64 d, s;", "not in the instruction's state space"},
      {"st.const.u32 [d], r;", "cannot write to constants"},
      {".shared .u32 s; ld.global.u32 r, [s];", "not in the instruction's state space"},
      {"atom.global.inc.u64 d, [d], d;", "does not take the type .u64"},
      {"bar.sync 16;", "from 0 to 15"},
      {"bar.sync 1, 33;", "multiple of 32"},
      {"vote.ballot.b32 r, p;", "needs .sync"},
      {"setmaxnreg.inc.sync.aligned.u32 64;", "sm_90a"},
      {"mov.b32 r, 1 / 0;", "Division by zero"},
      {"mov.b64 d, 0x10000000000000000;", "64 bits"},
      {"mov.b32 r, 0f3f80;", "Malformed"},
      {"mov.b32 r, %laneid.x;", "has no part"},
      {"add.u32 r, -r, r;", "cannot negate"},
      {"add.u32 r, r.b0, r;", "select a part"},
      {"add.u32 _, r, r;", "expected a register"},
      {"add.f32 x, x, 1;", "an integer constant does not fit"},
      {"add.u32 r, r, 1.0;", "floating-point constant does not fit"},
      {".shared .u32 s; add.u32 r, s, 4;", "use mov"},
      {"mov.f32 x, %tid.x;", "not floating-point"},
      {"ld.global.u32 r, [16];", "only a .local address"},
      {"ld.global.u32 r, [d, d];", "address in brackets"},
      {".const .u32 c; ld.u32 r, [c];", "not in the instruction's state space"},
      {"st.global.L2::128B.u32 [d], r;", "does not take the modifier"},
      {"ld.volatile.L1::evict_last.u32 r, [d];", "no eviction priority"},
      {"prefetch.shared.L2 [d];", "this state space"},
      {"fence.mbarrier_init.release.gpu;", "needs .cluster"},
      {"mbarrier.arrive.release.b64 d, [d];", "go together"},
      {"cp.async.bulk.prefetch.L2.global [d], 24;", "multiple of 16"},
      {"add.u32 r, {r}, r;", "takes no braces"},
      {".reg .u16 w; add.f16 w, w, w;", ".u16 register does not fit"},
      {"ld.global.u32 r, [r];", "needs a register of 64 bits"},
      {"mul.u32.lo r, r, r;", "right after the name"},
      {"bfe.u32 r, r, 256, 1;", "range from 0 to 255"},
      {"ret;;", "no empty statement"},
      {".reg .bf16 b;", "Nothing is declared as .bf16"},
      {".local .pred q;", "Only a register"},
      {".shared .b8 s[];", "needs a length"},
      {".global .f32 g = 1;", "does not fit the type .f32"},
      {"/* open", "comment never ends"},
      {"\x01", "Unexpected byte 0x01"},
  };
  for (const auto& [body, cause] : cases) {
    expect_refused(module_text(kernel_text(body)), "line 6; error");
    expect_refused(module_text(kernel_text(body)), cause);
  }
}

TEST(Refusal, ChecksFunctionsThatNoKernelCalls) {
  expect_refused(module_text(".func f() { .reg .b32 r; mov.b64 r, 0; }"), "does not fit");
}

TEST(Refusal, ChecksCallsAgainstTheCallee) {
  const std::string callee = ".func f(.param .b64 x) { ret; }\n";
  expect_refused(module_text(callee + kernel_text("call f;")), "0 arguments");
  expect_refused(module_text(callee + kernel_text("call f, (d); call f, (r);")), "passes 4 bytes");
}

TEST(Refusal, OfWhatTheTargetLacks) {
  const std::string redux = kernel_text("redux.sync.add.u32 r, r, -1;");
  EXPECT_EQ(log_of({{.text = module_text(redux, "sm_80")}}), "");
  expect_refused(module_text(redux, "sm_75"), "requires .target sm_80");
  expect_refused(module_text(kernel_text("mov.u32 r, %clusterid.x;"), "sm_89"), "sm_90");
  expect_refused(module_text(kernel_text("elect.sync r|p, -1;"), "sm_90", "7.8"), ".version 8.0");
  expect_refused(module_text("", "sm_90", "7.0"), "needs .version 7.8");
  const std::string wait = kernel_text("tcgen05.wait::ld.sync.aligned;");
  EXPECT_EQ(log_of({{.text = module_text(wait, "sm_103f", "9.0")}}), "");
  for (const char* target : {"sm_100", "sm_120a"})
    expect_refused(module_text(wait, target, "9.0"), "sm_100a");
  expect_refused(module_text("", "sm_91"), "Unknown .target");
  EXPECT_EQ(log_of({{.text = module_text(kernel_text("vote.ballot.b32 r, p;"), "sm_60")}}), "");
}

TEST(Refusal, HasAKind) {
  const std::pair<std::string, ErrorKind> cases[] = {
      {"", ErrorKind::NotPtx},
      {"\x7f"
       "ELF",
       ErrorKind::NotPtx},
      {".version 8.0\n.entry k() { ret; }", ErrorKind::Invalid},
      {module_text("", "sm_90", "8.9"), ErrorKind::UnsupportedVersion},
      {module_text("", "sm_90", "10.0"), ErrorKind::UnsupportedVersion},
      {module_text(".extern .func f();" + kernel_text("call f;")), ErrorKind::UnresolvedSymbol},
  };
  for (const auto& [text, wanted] : cases) {
    ErrorKind kind = ErrorKind::DuplicateSymbol;
    log_of({{.text = text}}, &kind);
    EXPECT_EQ(kind, wanted) << text;
  }
}

// The verdicts are those of ptxas 13.0.
TEST(Refusal, SparesRareForms) {
  for (const char* body : {
           ".extern .func free(.param .b64 a); call free, (d);",
           ".extern .func f(); .extern .func f();",
           ".align 8 .local .b8 a[8];",
           ".reg .b8 c; cvt.rzi.s8.bf16 c, h;",
           ".reg .u32 u; ld.global.v2.f32 {u, u}, [d];",
           ".reg .f16x2 y; mov.u32 r, y;",
           ".shared .b8 s; add.u32 r, r, s+0;",
           "selp.b32 r, 1, 0, !\tp;",
           "mov.u32 r, %tid .x;",
           "ld.global.u32 r, [d].unified;",
           "rcp.approx.approx.f32 x, x;",
           "atom.add.u32 _, [d], 1;",
           "setp.eq.u32 _|p, r, r;",
           "cvt.pack.sat.s16.s32 d, d, r;",
           "mapa.s64 d, d, r;",
           "wgmma.wait_group.sync 0;",
       }) {
    EXPECT_EQ(log_of({{.text = module_text(kernel_text(body), "sm_90a")}}), "") << body;
  }
  const std::string product = kernel_text(
      "mma.sync.aligned.kind::f8f6f4.m16n8k32.row.col.f32.e4m3.e5m2.f32 "
      "{x, x, x, x}, {r, r, r, r}, {r, r}, {x, x, x, x};");
  EXPECT_EQ(log_of({{.text = module_text(product, "sm_100a", "9.0")}}), "");
}

TEST(Refusal, OfDirectives) {
  expect_refused(module_text(".entry k() .maxnreg 0 { ret; }"), "at least 1");
  expect_refused(module_text(".entry k() .maxntid 32 .reqntid 1 { ret; }"), "not both");
  expect_refused(module_text(".func f(.param .b32 a); .func f() { ret; }"),
                 "differs from its declaration");
}

TEST(Refusal, SparesWhatPtxasHasTaken) {
  const std::string text =
      module_text(kernel_text("add.u32 r, {r}, r; // 和") + kernel_text("frobnicate;", "other"));
  const Program program({{.text = text, .is_assembled = true}});
  EXPECT_EQ(program.lower(0).unsupported, "");
  EXPECT_NE(program.lower(1).unsupported.find("frobnicate"), std::string::npos);
}

TEST(Refusal, OfWhatALaterVersionMayHaveAddedWaitsForTheLaunch) {
  const Program program = load(module_text(kernel_text("frobnicate.b32 r, r;"), "sm_90", "9.2"));
  EXPECT_NE(program.lower(0).unsupported.find("frobnicate"), std::string::npos);
}

TEST(Refusal, OfAnInstructionThatWeLackWaitsForTheLaunch) {
  const Program program =
      load(module_text(".func rare() { .reg .b64 d; .reg .b32 r; txq.num_samples.b32 r, [d]; }\n" +
                           kernel_text("call rare;", "reaches") + kernel_text("", "avoids"),
                       "sm_90", "8.1"));
  EXPECT_NE(program.lower(0).unsupported.find("txq.num_samples.b32"), std::string::npos);
  EXPECT_NE(program.lower(0).unsupported.find("PTX line 4"), std::string::npos);
  EXPECT_EQ(program.lower(1).unsupported, "");
}

}  // namespace
}  // namespace softwarp::ptx
