// The parts of the compiler that turn text into text: options, source repairs and edits of IR.
#include <gtest/gtest.h>

#include "compiler/adapt_ir.h"
#include "compiler/error.h"
#include "compiler/options.h"
#include "compiler/source_repair.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

TEST(Options, TakeValuesInEachOfNvccsWays) {
  const Options options = parse_options({"-Ia,b", "-I", "c d", "--include-path=e", "-DX=1,Y",
                                         "-DZ=f(1,2)", "-DS=\"a b\"", "-O3", "-oout", "a.cu"});
  EXPECT_EQ(options.include_paths, (Words{"a", "b", "c d", "e"}));
  EXPECT_EQ(options.macros, (Words{"-DX=1", "-DY", "-DZ=f(1,2)", "-DS=\"a b\""}));
  EXPECT_EQ(options.optimization, "3");
  EXPECT_EQ(options.output, "out");
  EXPECT_EQ(options.inputs, Words{"a.cu"});
}

TEST(Options, SplitTheFlagsOfOtherTools) {
  const Options options = parse_options({"-Xcompiler", "-Wall,-fPIC", "-Xcompiler=-O2 -g",
                                         "-Xcompiler", ",\"-Wl,-z,now\"", "-Xcompiler=-Wl\\,-s"});
  EXPECT_EQ(options.host_flags, (Words{"-Wall", "-fPIC", "-O2", "-g", "-Wl,-z,now", "-Wl,-s"}));
}

TEST(Options, UnknownOnesAreRefusedUnlessForwarded) {
  EXPECT_THROW(parse_options({"-fPIC"}), Error);
  EXPECT_THROW(parse_options({"--cudart=dynamic"}), Error);
  EXPECT_THROW(parse_options({"-o"}), Error);
  EXPECT_EQ(parse_options({"-fPIC", "-forward-unknown-to-host-compiler"}).host_flags,
            Words{"-fPIC"});
}

TEST(Options, ComeFromFilesAsEditorsSaveThem) {
  const std::string path = testing::TempDir() + "选项 file.txt";
  write_file(path, "\xef\xbb\xbf-I\"my headers\"\r\n-G\r\n");
  const Options options = parse_options({"--options-file", path});
  EXPECT_EQ(options.include_paths, Words{"my headers"});
  EXPECT_TRUE(options.device_debug);
  write_file(path, "-optf '" + path + "'");
  EXPECT_THROW(parse_options({"-optf", path}), Error);
}

TEST(Options, KnowAFileByItsOwnNameAlone) {
  EXPECT_EQ(language_of("libk.so.p/k.cu", {}), Language::cuda);
  EXPECT_EQ(language_of("a.cu/libk.so.1.2", {}), Language::linker_input);
}

TEST(SourceRepair, JoinsOnlyTheBracketsOfLaunches) {
  std::string source = "A<B<C<int>> >(); k << <1'0, 2 >> > (\"<< <\"); // << <";
  EXPECT_TRUE(join_launch_brackets(source));
  EXPECT_EQ(source, "A<B<C<int>> >(); k <<< 1'0, 2 >>>  (\"<< <\"); // << <");
  EXPECT_FALSE(join_launch_brackets(source));
}

TEST(SourceRepair, WrapsEachSharedVariableAndKeepsTheLines) {
  std::string source = "{\n#pragma x\nstatic __shared__ Pair<A, B> a[N],\n b;\n}";
  ASSERT_TRUE(wrap_shared_declaration(source, source.find("a[N]")));
  EXPECT_TRUE(contains(source, "#pragma x\nstruct "));
  EXPECT_TRUE(contains(source, "& a = a_storage.__members.a;"));
  EXPECT_TRUE(contains(source, "& b = a_storage.__members.b;"));
  EXPECT_EQ(split(source, '\n').size(), 5U);
}

TEST(SourceRepair, LeavesAnInitialiserToBeRefused) {
  std::string source = "{ __shared__ int a = 1; }";
  EXPECT_FALSE(wrap_shared_declaration(source, source.find("a =")));
}

TEST(SourceRepair, EscapesRegistersButNotOperands) {
  std::string source = R"(asm("mov.u32 %0, %laneid;" "add %0, %%smid, %clock;" : "=r"(a %b));)";
  ASSERT_TRUE(escape_asm_registers(source, source.find("laneid")));
  EXPECT_EQ(source, R"(asm("mov.u32 %0, %%laneid;" "add %0, %%smid, %%clock;" : "=r"(a %b));)");
}

TEST(SourceRepair, PutsAnExecutionSpaceBeforeTheQualifiedNameOnce) {
  std::string source = "template <class T> T* n::Box<A<T>>::get() {}";
  ASSERT_TRUE(add_execution_space(source, source.find("get"), "__device__"));
  EXPECT_EQ(source, "template <class T> T* __device__ n::Box<A<T>>::get() {}");
  EXPECT_FALSE(add_execution_space(source, source.find("get"), "__device__"));
}

TEST(HostIr, NamesKernelsAsNvccDoes) {
  EXPECT_EQ(adapt_host_ir("$_ZN2n116__device_stub__kEv = comdat any\n"
                          "call void @_ZN2n116__device_stub__kEv(ptr @__device_stub__c)\n"
                          "@s = constant c\"@__device_stub__c\"\n"),
            "$_ZN2n11kEv = comdat any\n"
            "call void @_ZN2n11kEv(ptr @c)\n"
            "@s = constant c\"@__device_stub__c\"\n");
}

TEST(DeviceIr, RelaxesOnlyTheClassicAtomics) {
  const std::string body = "  %1 = atomicrmw add ptr %0, i32 1 seq_cst, align 4\n}\n";
  const std::string ir =
      adapt_device_ir("define internal i32 @_ZL12__iAtomicAddPii() #0 {\n" + body +
                          "define internal i32 @_Z4minePi() #0 {\n" + body,
                      false);
  EXPECT_TRUE(contains(ir, "i32 1 syncscope(\"device\") monotonic, align 4"));
  EXPECT_TRUE(ir.ends_with(body));
}

}  // namespace
}  // namespace softwarp::compiler
