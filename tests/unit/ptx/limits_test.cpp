// Input past a limit is refused by name. The large inputs below the limits would take hours if
// the work were quadratic.
#include "ptx/limits.h"
#include "ir/analysis/loops.h"
#include "ir/passes/passes.h"

#include <gtest/gtest.h>

#include "modules.h"

namespace softwarp::ptx {
namespace {

constexpr size_t kMany = 20000;

// f20000 calls f19999 and so on, each as `calls` says.
std::string chain(const std::string& last_body, const std::string& calls = "call f#;") {
  return ".func f0() {" + last_body + "}\n" + repeat(".func f^() {" + calls + "}\n", kMany);
}

// Each takes its own address, and calls through a pointer.
std::string virtual_functions(size_t count) {
  return repeat(".func f#() { .reg .b64 d; p: .callprototype _(); mov.u64 d, f#; call d, p; }\n",
                count);
}

std::string why_not_lowered(const std::string& declarations) {
  return load(module_text(declarations)).lower(0).unsupported;
}

TEST(Limits, AreNamedAtLoad) {
  const std::pair<std::string, const char*> cases[] = {
      {kernel_text(repeat("{", kMany)), "more than 200 deep"},
      {kernel_text("mov.b32 r, " + repeat("(", kMany)), "more than 200 deep"},
      {kernel_text("mov.b32 r, " + repeat("-", kMany)), "more than 200 deep"},
      {kernel_text("mov.b32 r, " + repeat("0 ? 0 : ", kMany)), "more than 200 deep"},
      {kernel_text("mov.b32 r, " + repeat("{[", kMany)), "more than 200 deep"},
      {".global .b8 a" + repeat("[1]", kMany), "200 dimensions"},
      {kernel_text(".reg .b32 %r<2000000000>;"), "4194304 registers"},
      {kernel_text(repeat("{ .reg .b32 %r<4000000>; mov.b32 %r3999999, 0; }", 17)),
       "67108864 registers"},
      {".global .b8 a<2000000000>;", "4 MiB of names"},
      {kernel_text("t: .branchtargets " + repeat("a", kMany) + "<1000>;"), "4 MiB of names"},
      {kernel_text("mov.b32 " + repeat("r, ", kMany)), "1024 operands"},
      {kernel_text("ld.b32 r, [" + repeat("d, ", kMany)), "1024 operands"},
      {kernel_text("add" + repeat(".rn", kMany) + ";"), "256 characters"},
      {".file 1 \"" + repeat("a", kMany) + "\"", "8192 bytes"},
      {".func f(" + repeat(".reg .b32 a#, ", kMany), "1024 parameters"},
      {".entry k(" + repeat(".param .b8 a#, ", 2 * kMany), "32764 parameters"},
      {".entry k(.param .b8 a[32765]) { ret; }", "32764 bytes"},
      {".global .align 16777216 .b8 a;", "up to 8388608"},
      {".global .b64 a[0x7fffffffffffffff][4];", "1024 GiB"},
      {".global .b8 a[2][1000000000] = {{1}, {2}};", "256 MiB of initial values"},
      {".const .b8 a[65537];", "65536 bytes of constant data"},
      {".shared .b8 a[9000000];", "8 MiB of shared"},
      {kernel_text(".local .b8 a[4000000000];"), "16 MiB of .local"},
      {chain("", ".local .b8 a[1000]; call f#;") + kernel_text("call f20000;"), "16 MiB of local"},
      {".shared .b8 s;" + chain("", ".reg .b32 r; mov.u32 r, s; call f#;") +
           repeat(kernel_text("call f20000;", "k#"), 1000),
       "16777216 uses of shared"},
  };
  for (const auto& [declarations, limit] : cases) {
    const std::string log = log_of({{.text = module_text(declarations)}});
    EXPECT_NE(log.find(limit), std::string::npos)
        << declarations.substr(0, 200) << "\ngave: " << log;
  }
  EXPECT_NE(log_of({{.text = std::string(kMaxTextBytes + 1, ' ')}}).find("256 MiB of text"),
            std::string::npos);
}

TEST(Limits, AreNamedAtLaunch) {
  const std::string passes_large_value =
      ".func g(.param .b8 a[40000]) { .reg .b64 d; mov.u64 d, a; }" +
      kernel_text(".param .b8 a[40000];" + repeat("call g, (a);", 1000));
  const std::string repeats_table = kernel_text(
      "t: .branchtargets a<20000>;" + repeat("@p brx.idx r, t;", 1000) + repeat("a#: ", kMany));
  for (const std::string& declarations :
       {virtual_functions(kMany) + kernel_text("call f0;"), passes_large_value, repeats_table}) {
    EXPECT_NE(why_not_lowered(declarations).find("4194304 operations"), std::string::npos);
  }
}

TEST(Limits, LeaveRoomForMuchOfEverything) {
  const std::string deep_labels =
      repeat("{", 190) + repeat("@p bra a#;", kMany) + repeat("}", 190) + repeat("a#: ", kMany);
  const std::string keeps_all_alive = ".func f() { .reg .b64 d; .reg .pred p; .reg .b32 %r<5000>;" +
                                      repeat("ld.u32 %r#, [d]; @p ret;", 5000) + "call f;" +
                                      repeat("st.u32 [d], %r#;", 5000) + "}";
  for (const std::string& declarations : {
           kernel_text(deep_labels),
           keeps_all_alive + kernel_text("call f;"),
           kernel_text("mov.b32 r, " + repeat("(", 190) + "1" + repeat(")", 190) + ";"),
           kernel_text(repeat("{ .reg .b32 %r<9>; a: mov.b32 %r3, r; @p bra a; }", kMany)),
           kernel_text("t: .branchtargets a<20000>; brx.idx r, t;" + repeat("a#: trap;", kMany)),
           kernel_text(
               repeat(".global .b8 g#; .local .b8 l#; mov.u64 d, g#; mov.u32 r, l#;", kMany)),
           ".func f() { .reg .b32 " + repeat("a#, ", kMany) + "b; }" +
               kernel_text(repeat("call f;", kMany)),
           virtual_functions(100) + kernel_text("call f0;"),
       }) {
    EXPECT_EQ(why_not_lowered(declarations), "") << declarations.substr(0, 200);
  }
}

TEST(Limits, LetManyKernelsShareALongChainOfCalls) {
  const Program program =
      load(module_text(chain(".shared .b8 s[24]; .local .b8 l[16]; st.shared.u8 [s], 0;") +
                       repeat(kernel_text("call f20000;", "k#"), kMany)));
  EXPECT_EQ(program.kernels().back().static_shared_size, 24);
  EXPECT_EQ(program.kernels().back().local_size, 16);
  EXPECT_EQ(program.lower(kMany - 1).unsupported, "");
}

// As the slow path of `sin` is. One shared copy would lead back to each call, and so make a loop.
TEST(Limits, LetAFunctionWithManyCallsBeInlined) {
  const std::string function =
      ".func f() { .reg .b32 %r; " + repeat("add.u32 %r, %r, 1;", 130) + " ret; }";
  ir::Kernel kernel = load(module_text(function + kernel_text(repeat("call f;", 80)))).lower(0);
  ir::order_blocks(kernel);
  EXPECT_TRUE(ir::Loops(kernel).all().empty());
}

TEST(Limits, BoundWhatInliningAdds) {
  const ir::Kernel kernel =
      load(module_text(chain("", "call f#; call f#;") + kernel_text("call f60;"))).lower(0);
  EXPECT_EQ(kernel.unsupported + verify(kernel), "");
  EXPECT_FALSE(kernel.has_dynamic_stack);
  EXPECT_LT(kernel.origins.size(), 40000);
}

}  // namespace
}  // namespace softwarp::ptx
