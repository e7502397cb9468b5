// What a program says of its kernels and variables, and how sources are linked.
#include <gtest/gtest.h>

#include "ir/text/text.h"

#include <cstring>

#include "modules.h"

namespace softwarp::ptx {
namespace {

template <class T>
std::vector<T> contents(const Variable& variable, const std::vector<uint64_t>& addresses = {}) {
  std::vector<std::byte> bytes = variable.initial_bytes(addresses);
  bytes.resize(variable.size);
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

size_t count_of(const ir::Kernel& kernel, ir::Op op) {
  size_t count = 0;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) count += instruction.op == op ? 1 : 0;
  }
  return count;
}

TEST(Program, DescribesAKernel) {
  const Program program = load(module_text(R"(
    .shared .align 4 .b8 unused[100];
    .shared .b8 one[1];
    .shared .align 8 .b8 eight[8];
    .func helper() { .local .align 16 .b8 scratch[32]; .reg .b32 r; mov.u32 r, eight; }
    .entry k(.param .u8 a, .param .u64 .ptr .global .align 1024 b, .param .align 16 .b8 c[20])
    .maxntid 64, 2 .minnctapersm 3 .explicitcluster .reqnctapercluster 2
    { .local .u32 own; .reg .b32 r; mov.u32 r, one; call helper; })"));
  const KernelInfo& kernel = program.kernels().at(0);
  EXPECT_EQ(kernel.parameters.at(1).offset, 8);
  EXPECT_EQ(kernel.parameters.at(2).offset, 16);
  EXPECT_EQ(kernel.parameter_size, 36);
  EXPECT_EQ(kernel.static_shared_size, 16);
  EXPECT_EQ(kernel.local_size, 40);
  EXPECT_EQ(kernel.bounds.max_threads, (std::array<uint32_t, 3>{64, 2, 1}));
  EXPECT_EQ(kernel.bounds.required_cluster, (std::array<uint32_t, 3>{2, 1, 1}));
  EXPECT_EQ(kernel.bounds.min_blocks_per_sm, 3);
  EXPECT_EQ(program.kernel_at(kernel.address), 0);
  EXPECT_EQ(program.kernel_at(kernel.address + 1), std::nullopt);
}

TEST(Program, EvaluatesInitialValues) {
  const Program program = load(module_text(R"(
    .global .s32 numbers[] = {1 + 2 * 3, -7 / 2, 010, 0b11, 1 << 4 | 1, 2 > 1 ? WARP_SZ : 0, (.u64)-8 >> 61};
    .global .f32 floats[2][2] = {{1.5}, {0f40000000, -.25e1}};
    .global .v2 .u16 pairs[2] = {{1, 2}, {3, 4}};)"));
  EXPECT_EQ(contents<int32_t>(program.variables().at(0)), (std::vector{7, -3, 8, 3, 17, 32, 7}));
  EXPECT_EQ(contents<float>(program.variables().at(1)), (std::vector{1.5F, 0.F, 2.F, -2.5F}));
  EXPECT_EQ(contents<uint16_t>(program.variables().at(2)), (std::vector<uint16_t>{1, 2, 3, 4}));
}

TEST(Program, PutsAddressesInData) {
  const Program program = load(module_text(R"(
    .global .attribute(.managed) .u32 g[4];
    .const .u8 pad;
    .const .u32 c;
    .global .u64 table[3] = {generic(g) + 8, c, generic(c)};
    .global .u8 packed[3] = {9, 0xff(generic(g)+1), 0xff00(generic(g))};)"));
  const std::vector<uint64_t> addresses{0x1200, 0, 0, 0, 0};
  EXPECT_TRUE(program.variables().at(0).managed);
  EXPECT_EQ(program.constant_bank_size(), 8);
  EXPECT_EQ(contents<uint64_t>(program.variables().at(3), addresses),
            (std::vector<uint64_t>{0x1208, 4, window_of(ir::Space::Const) + 4}));
  EXPECT_EQ(contents<uint8_t>(program.variables().at(4), addresses),
            (std::vector<uint8_t>{9, 1, 0x12}));
}

TEST(Program, ChoosesAmongDefinitions) {
  const Program program({
      {.text = module_text(
           ".global .u32 own = 1; .weak .global .u32 w = 2; .common .global .u32 c[1];")},
      {.text = module_text(
           ".global .u32 own = 3; .visible .global .u32 w = 4; .common .global .u32 c[2];")},
  });
  std::string found;
  for (const Variable& variable : program.variables()) {
    found += variable.name + "=";
    for (const uint32_t value : contents<uint32_t>(variable)) found += std::to_string(value) + " ";
  }
  EXPECT_EQ(found, "own=1 own=3 w=4 c=0 0 ");
}

TEST(Program, NeedsOneDefinitionOfWhatAKernelReaches) {
  const std::string calls =
      module_text(".extern .func f(); .extern .func unreached(); .func g() { call unreached; }" +
                  kernel_text("call f;"));
  const std::string visible = module_text(".visible .func f() { ret; }");
  const std::string own = module_text(".func f() { ret; }");
  const Source user{calls}, provider{.text = visible, .name = "b.ptx"}, hidden{own};
  EXPECT_EQ(log_of({user, provider}), "");
  EXPECT_NE(log_of({user, hidden}).find("Unresolved extern function 'f'"), std::string::npos);
  EXPECT_EQ(log_of({user, provider, provider}),
            "b.ptx, line 4; error   : Multiple definition of 'f'");
}

TEST(Program, ReadsTextAsEditorsSaveIt) {
  const std::string plain = module_text(kernel_text("mov.b32 r, 1; // one"));
  for (const std::string line_end : {"\r\n", "\r"}) {
    std::string saved;
    for (const char c : plain) saved += c == '\n' ? " // note" + line_end : std::string(1, c);
    const ir::Kernel kernel = load(saved).lower(0);
    EXPECT_EQ(print(kernel), print(load(plain).lower(0)));
    EXPECT_EQ(kernel.origins.at(0).ptx_line, 6);
  }
  EXPECT_NE(log_of({{"\xef\xbb\xbf" + plain}}).find("byte-order mark"), std::string::npos);
  EXPECT_NE(log_of({{plain + "// 注释"}}).find("line 9; error   : PTX must be ASCII"),
            std::string::npos);
}

// Each function is parsed alone, and must find the symbols that it found in the whole text.
TEST(Program, LowersWithoutItsSources) {
  std::string text = module_text(
      ".global .u32 g;" + repeat(".func f#() { .shared .u32 g; st.shared.u32 [g], #; }\n", 3000) +
      kernel_text(
          ".extern .func free(.param .b64 a); call free, (d); call f2999; st.global.u32 [g], 1;"
          ".global .u32 own; st.global.u32 [own], 2;"));
  const Program program({{text}});
  text.assign(text.size(), '?');
  const ir::Kernel kernel = program.lower(0);
  EXPECT_EQ(kernel.unsupported + verify(kernel), "");
  std::string named;
  for (const ir::Symbol& symbol : kernel.symbols)
    named += symbol.name + std::to_string(symbol.location) + " ";
  EXPECT_EQ(named, "g0 own1 g" + std::to_string(ir::kSharedStart) + " ");
}

TEST(Program, CutsALargeSourceIntoExcerpts) {
  const std::string padding = "//" + std::string(1 << 20, '-') + "\n";
  const Program program =
      load(module_text(".func f() { ret; }" + repeat(kernel_text(padding + "call f;", "k#"), 5) +
                       ".global .u64 launched = k0;"));
  const Excerpt excerpt = program.excerpt_with(3);
  EXPECT_EQ(excerpt.kernels, (std::vector<size_t>{2, 3}));
  std::string names;
  const Program part = load(excerpt.text);
  for (const KernelInfo& kernel : part.kernels()) names += kernel.name;
  EXPECT_EQ(names, "k0k2k3");
}

TEST(Lowering, KeepsSourceLinesThroughInlining) {
  const ir::Kernel kernel = load(module_text(R"(
    .func f() {
      .loc 2 20 1
      .loc 2 30 1, function_name $L__info, inlined_at 2 20 1
      trap;
    })" + kernel_text(".loc 1 10 1\ncall f;") +
                                             R"(
    .file 1 "a.cu"
    .file 2 "/my dir" "\345\206\205.h", 0, 0
    .section .debug_str { $L__info: .b8 102, 0 })"))
                                .lower(0);
  const ir::Origin& origin = kernel.origins.back();
  ASSERT_EQ(origin.opcode, "trap");
  EXPECT_EQ(kernel.files.at(origin.source.file), "/my dir/内.h");
  EXPECT_EQ(origin.source.line, 30);
  ASSERT_EQ(origin.inlined_at.size(), 2);
  EXPECT_EQ(origin.inlined_at[0].line, 20);
  EXPECT_EQ(kernel.files.at(origin.inlined_at[1].file), "a.cu");
}

TEST(Lowering, BranchesOnlyAroundEffects) {
  EXPECT_EQ(
      count_of(load(module_text(kernel_text("@p add.u32 r, r, 1;"))).lower(0), ir::Op::Branch), 0);
  EXPECT_EQ(count_of(load(module_text(kernel_text("@p st.u32 [d], r;"))).lower(0), ir::Op::Branch),
            1);
}

TEST(Lowering, ReadsPathsAsCompilersAndPeopleWriteThem) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("/my dir/\345\206\205.cu")", "/my dir/内.cu"},
      {R"("/a \"b\" 'c'.cu")", R"(/a "b" 'c'.cu)"},
      {R"("C:\\new\\a.cu", 1, 2)", R"(C:\new\a.cu)"},
      {R"("C:\new\1.cu")", R"(C:\new\1.cu)"},
      {R"("C:\dir\")", R"(C:\dir\)"},
  };
  for (const auto& [written, path] : cases) {
    const std::string file = ".file 1 " + written + "\r\n";
    EXPECT_EQ(load(module_text(file + kernel_text(".loc 1 1 1"))).lower(0).files.at(0), path);
  }
}

TEST(RegisterEstimate, GrowsWithLiveValuesAndObeysBounds) {
  std::string loads = ".reg .b32 %v<100>;";
  std::string stores;
  for (int i = 0; i < 100; ++i) {
    loads += "ld.u32 %v" + std::to_string(i) + ", [d];";
    stores += "st.u32 [d], %v" + std::to_string(i) + ";";
  }
  const ir::Kernel kernel = load(module_text(kernel_text(loads + stores))).lower(0);
  EXPECT_NEAR(estimate_registers(kernel, {}), 118, 5);
  EXPECT_EQ(estimate_registers(kernel, {.max_threads = {1024, 1, 1}}), 64);
  const Program limited(
      {{.text = module_text(kernel_text("")), .options = "-O3 -maxrregcount=40"}});
  EXPECT_EQ(estimate_registers(kernel, limited.kernels()[0].bounds), 40);
}

}  // namespace
}  // namespace softwarp::ptx
