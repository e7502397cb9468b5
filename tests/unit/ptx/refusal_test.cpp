// What fails to load, and what the log says.
#include <gtest/gtest.h>

#include "modules.h"

namespace softwarp::ptx {
namespace {

void expect_refused(const std::string& text, const std::string& words) {
  const std::string log = log_of({{.text = text}});
  EXPECT_NE(log.find(words), std::string::npos) << text.substr(0, 400) << "\ngave: " << log;
}

std::string repeat(const std::string& text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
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
      {module_text("", "sm_90", "10.0"), ErrorKind::UnsupportedVersion},
      {module_text(".extern .func f();" + kernel_text("call f;")), ErrorKind::UnresolvedSymbol},
  };
  for (const auto& [text, wanted] : cases) {
    ErrorKind kind = ErrorKind::DuplicateSymbol;
    log_of({{.text = text}}, &kind);
    EXPECT_EQ(kind, wanted) << text;
  }
}

TEST(Refusal, StatesTheLimits) {
  const size_t deep = 100000;
  expect_refused(module_text(kernel_text(repeat("{", deep))), "Nested more than");
  expect_refused(module_text(kernel_text("mov.b32 r, " + repeat("(", deep))), "Nested more than");
  expect_refused(module_text(kernel_text("mov.b32 r, " + repeat("-", deep))), "Nested more than");
  expect_refused(module_text(kernel_text("mov.b32 r, " + repeat("{[", deep))), "Nested more than");
  expect_refused(module_text(".global .b8 a" + repeat("[1]", deep)), "dimensions");
  expect_refused(module_text(kernel_text(".reg .b32 %r<4000000000>;")), "at most");
  expect_refused(module_text(kernel_text(".local .b8 a[4000000000];")), "at most");
  expect_refused(module_text(".global .b64 a[0x7fffffffffffffff][4];"), "at most");
  expect_refused(module_text(".global .b8 a[2][1000000000] = {{1}, {2}};"), "initial values");
  expect_refused(module_text(".const .b8 a[65537];"), "constant data");
  expect_refused(module_text(".entry k(.param .b8 a[32765]) { ret; }"), "32764");
}

TEST(Refusal, OfWhatALaterVersionMayHaveAddedWaitsForTheLaunch) {
  const Program program = load(module_text(kernel_text("frobnicate.b32 r, r;"), "sm_90", "9.1"));
  EXPECT_NE(program.lower(0).unsupported.find("frobnicate"), std::string::npos);
}

TEST(Refusal, OfAnInstructionThatWeLackWaitsForTheLaunch) {
  const Program program =
      load(module_text(".func rare() { .reg .b64 d; .reg .b32 r; multimem.st.b32 [d], r; }\n" +
                           kernel_text("call rare;", "reaches") + kernel_text("", "avoids"),
                       "sm_90", "8.1"));
  EXPECT_NE(program.lower(0).unsupported.find("multimem.st.b32"), std::string::npos);
  EXPECT_NE(program.lower(0).unsupported.find("PTX line 4"), std::string::npos);
  EXPECT_EQ(program.lower(1).unsupported, "");
}

}  // namespace
}  // namespace softwarp::ptx
