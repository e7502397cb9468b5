#include <gtest/gtest.h>

#include "compiler/error.h"
#include "compiler/options/options.h"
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

TEST(Options, KeepTheLinkersWordsInTheirPlaces) {
  const Options options = parse_options(
      {"-la", "a.o", "-Xlinker=-z,now", "b.o", "-Wl,-s", "-forward-unknown-to-host-linker"});
  std::string line;
  for (const auto& [inputs_before, word] : options.linker_words)
    line += std::to_string(inputs_before) + word + " ";
  EXPECT_EQ(line, "0-la 1-Xlinker 1-z 1-Xlinker 1now 2-Wl,-s ");
}

TEST(Options, ThatAreMissingAreRefusedByNameThoughOthersAreForwarded) {
  for (const char* option : {"-ewp", "--extensible-whole-program"}) {
    try {
      parse_options({"-forward-unknown-opts", option});
      ADD_FAILURE() << option;
    } catch (const Error& error) {
      EXPECT_STREQ(error.what(), "--extensible-whole-program is not supported; use -rdc=true");
    }
  }
}

}  // namespace
}  // namespace softwarp::compiler
