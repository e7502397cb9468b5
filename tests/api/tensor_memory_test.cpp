// Allocating tensor memory, moving data in it, and cancelling clusters.
#include <bit>
#include <cmath>

#include "blackwell.h"

namespace blackwell {
namespace {

struct Place {
  uint32_t lane, column;
};

// Eight registers of each shape, from the ISA's figures.
const std::pair<const char*, Place (*)(uint32_t, uint32_t)> kShapes[] = {
    {"32x32b.x8", [](uint32_t t, uint32_t r) { return Place{t, r}; }},
    {"16x32bx2.x8", [](uint32_t t, uint32_t r) { return Place{t & 15, r}; }},
    {"16x64b.x8",
     [](uint32_t t, uint32_t r) { return Place{t >> 2 | (t & 1) << 3, r << 1 | (t >> 1 & 1)}; }},
    {"16x128b.x4",
     [](uint32_t t, uint32_t r) { return Place{t >> 2 | (r & 1) << 3, r >> 1 << 2 | (t & 3)}; }},
    {"16x256b.x2", [](uint32_t t, uint32_t r) {
       return Place{t >> 2 | (r & 2) << 2, r >> 2 << 3 | (t & 3) << 1 | (r & 1)};
     }}};

// Loads from column 3, and stores what the registers held before at column 100.
void expect_transfers(const std::string& shape, Place (*place)(uint32_t, uint32_t), bool packs) {
  SCOPED_TRACE(shape + (packs ? " packed" : ""));
  const bool has_halves = shape.starts_with("16x32bx2");
  const uint32_t first_lane = shape.starts_with("16") && packs ? 16 : 0;
  const std::string registers = "{r0, r1, r2, r3, r4, r5, r6, r7}",
                    offset = has_halves ? ", 40" : "";
  const auto at = [&](uint32_t column) {
    return "[own + " + std::to_string(first_lane << 16 | column) + "]" + offset;
  };
  cudaKernel_t kernel = kernel_with(
      "tcgen05.st.sync.aligned." + shape + (packs ? ".unpack::16b" : "") + ".b32 " + at(100) +
          ", " + registers + "; tcgen05.ld.sync.aligned." + shape + (packs ? ".pack::16b" : "") +
          ".b32 " + registers + ", " + at(3) + "; tcgen05.wait::ld.sync.aligned;",
      "");
  const auto given = noise(), wanted = noise();
  Block& block = wanted->blocks[0];
  for (uint32_t thread = 0; thread < kLanes; ++thread) {
    for (uint32_t reg = 0; reg < 8; ++reg) {
      auto [lane, column] = place(thread % 32, reg);
      lane += thread / 32 * 32 + first_lane;
      column = column * (packs ? 2 : 1) + (has_halves && thread % 32 >= 16 ? 40 : 0);
      const uint32_t stored = block.registers[reg][thread];
      block.cells[100 + column][lane] = packs ? stored & 0xffff : stored;
      if (packs) block.cells[101 + column][lane] = stored >> 16;
      const uint32_t loaded = block.cells[3 + column][lane];
      block.registers[reg][thread] =
          packs ? (loaded & 0xffff) | block.cells[4 + column][lane] << 16 : loaded;
    }
  }
  expect_outcome(kernel, *given, *wanted);
}

TEST(TensorMemory, LoadsAndStoresEveryShape) {
  on_b200([] {
    for (const auto& [shape, place] : kShapes)
      for (const bool packs : {false, true}) expect_transfers(shape, place, packs);
  });
}

TEST(TensorMemory, ALoadReduces) {
  on_machine({{"SOFTWARP_GPU", "b300"}}, [] {
    const std::string load = "tcgen05.ld.red.sync.aligned.32x32b.x2.";
    cudaKernel_t kernel = kernel_with(load + "min.s32 {r0, r1}, r2, [own];" + load +
                                          "max.abs.f32 {r3, r4}, r5, [own + 2];" + load +
                                          "max.NaN.f32 {r3, r4}, r6, [own + 2];",
                                      "", 1, "sm_103f");
    const auto state = noise();
    Block& block = state->blocks[0];
    const auto set = [&](uint32_t lane, float first, float second) {
      block.cells[2][lane] = std::bit_cast<uint32_t>(first);
      block.cells[3][lane] = std::bit_cast<uint32_t>(second);
    };
    set(0, -3, 2);
    set(1, NAN, -1);
    ASSERT_EQ(run(kernel, *state), cudaSuccess);
    for (uint32_t t = 0; t < kLanes; ++t)
      EXPECT_EQ(block.registers[2][t],
                uint32_t(std::min<int32_t>(block.cells[0][t], block.cells[1][t])));
    const auto result = [&](int reg, int t) {
      return std::bit_cast<float>(block.registers[reg][t]);
    };
    EXPECT_EQ(result(5, 0), 3);
    EXPECT_EQ(result(5, 1), 1);
    EXPECT_EQ(result(6, 0), 2);
    EXPECT_TRUE(std::isnan(result(6, 1)));
  });
}

struct Copy {
  const char* form;
  uint32_t columns, blocks, packed_bits;
  Layout layout;
  int (*row)(int lane);  // negative for a lane that stays as it is
};

TEST(TensorMemory, CopiesEveryShape) {
  const auto same = [](int lane) { return lane; };
  const Copy copies[] = {
      {"128x256b", 8, 1, 0, {.width = 128, .offset = 32}, same},
      {"128x128b", 4, 2, 0, {}, same},
      {"128x256b.b8x16.b4x16_p64", 8, 1, 4, {.width = 32}, same},
      {"128x128b.b8x16.b6x16_p32", 4, 1, 6, {.width = 64}, same},
      {"64x128b.warpx2::02_13", 4, 1, 0, {}, [](int lane) { return lane & 63; }},
      {"64x128b.warpx2::01_23",
       4,
       1,
       0,
       {},
       [](int lane) { return (lane & 31) | (lane & 64) >> 1; }},
      {"32x128b.warpx4", 4, 2, 0, {}, [](int lane) { return lane & 31; }},
      {"4x256b", 8, 1, 0, {}, [](int lane) { return lane % 32 == 0 ? lane / 32 : -1; }}};
  on_b200([&] {
    for (const Copy& copy : copies) {
      SCOPED_TRACE(copy.form);
      const auto given = noise(), wanted = noise();
      given->a = copy.layout.descriptor(1024);
      for (Block& block : wanted->blocks) {
        for (uint32_t i = 0; i < kLanes * 4 * copy.columns; ++i) {
          const uint32_t lane = i % kLanes, byte = i / kLanes,
                         bits = copy.packed_bits ? copy.packed_bits : 8;
          const int row = copy.row(static_cast<int>(lane));
          if (row < 0) continue;
          const uint8_t* chunk = &block.shared[1024 + copy.layout.position(row, byte / 16 * 16)];
          const uint32_t bit = byte % 16 * bits;
          const uint32_t code =
              (chunk[bit / 8] | chunk[bit / 8 + 1] << 8) >> bit % 8 & ((1 << bits) - 1);
          reinterpret_cast<uint8_t*>(&block.cells[8 + byte / 4][lane])[byte % 4] =
              bits == 4 ? code << 2 : code;
        }
      }
      const std::string text =
          std::string("tcgen05.cp.cta_group::GROUP.") + copy.form + " [base + 8], a;";
      expect_outcome(kernel_with("", text, copy.blocks), *given, *wanted, copy.blocks);
    }
  });
}

TEST(TensorMemory, ShiftsWithinEachQuarter) {
  on_b200([] {
    const auto given = noise(), wanted = noise();
    for (Block& block : wanted->blocks)
      for (uint32_t column = 16; column < 24; ++column)
        for (uint32_t lane = 0; lane < kLanes; ++lane)
          if (lane % 32 != 31) block.cells[column][lane] = block.cells[column][lane + 1];
    expect_outcome(kernel_with("", "tcgen05.shift.cta_group::2.down [base + 16];", 2), *given,
                   *wanted, 2);
  });
}

std::string allocating(const std::string& body) {
  std::string text =
      ptx("sm_100a", ".shared .align 4 .b32 place; .reg .pred q; .reg .b32 s;" + body, "9.0");
  text = replaced(text, "ALLOCATE",
                  "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [place],");
  return replaced(text, "RELEASE", "tcgen05.dealloc.cta_group::1.sync.aligned.b32");
}

TEST(TensorMemory, AnAllocationWaitsForFreeColumns) {
  on_b200([] {
    // The second warp comes late, and the first cannot have its columns before.
    int* words = device_zero(8);
    EXPECT_OK(launch(load(allocating(R"(mov.u32 r, %tid.x; setp.lt.u32 q, r, 32;
        @!q ALLOCATE 256; bar.sync 0; ld.shared.u32 s, [place]; bar.sync 0; @!q bra second;
        ALLOCATE 256; ld.shared.u32 r, [place]; red.global.max.u32 [d + 4], r;
        ALLOCATE 128; ld.shared.u32 s, [place]; RELEASE r, 256;
        second: @q RELEASE s, 128; @!q RELEASE s, 256;)")),
                     words, 3, 64));
    EXPECT_EQ(fetch(words + 1), 256);
  });
}

TEST(TensorMemory, MisuseEndsTheLaunch) {
  const std::tuple<const char*, cudaError_t, const char*> cases[] = {
      {"ALLOCATE 64;", cudaErrorTensorMemoryLeak, "without releasing 64 columns"},
      {"ALLOCATE 96;", cudaErrorLaunchFailure, "powers of two"},
      {"ALLOCATE 32; RELEASE 32, 32;", cudaErrorLaunchFailure, "columns 32 to 63"},
      {"tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned; ALLOCATE 32;",
       cudaErrorLaunchFailure, "after tcgen05.relinquish"},
      {"mov.u32 r, 511; tcgen05.ld.sync.aligned.32x32b.x2.b32 {r, s}, [r];",
       cudaErrorIllegalAddress, "columns 511 to 512"},
      {"tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [place], 32;",
       cudaErrorIllegalInstruction, "even number of blocks"},
      {"mov.u32 r, 0; tcgen05.mma.cta_group::1.kind::f16 [r], d, d, 0x2020010, q;",
       cudaErrorIllegalInstruction, "M = 32 and N = 8"}};
  for (const auto& [body, error, cause] : cases) {
    on_b200([&] {
      const std::string message = messages_of([&] {
        EXPECT_OK(launch(load(allocating(body)), device_zero(), 1, 32));
        EXPECT_EQ(cudaDeviceSynchronize(), error) << body;
      });
      EXPECT_NE(message.find(cause), std::string::npos) << message;
    });
  }
}

// Word 0 counts the blocks that start, and each other word how often a block's work is done.
TEST(ClusterLaunchControl, APersistentKernelDoesEachTileOnce) {
  const std::string body = R"(.shared .align 16 .b8 response[16]; .shared .align 8 .b64 done;
    .reg .pred q; .reg .b32 x, y, rank, phase; .reg .b64 e; .reg .b128 answer;
    mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 rank, %cluster_ctarank; mov.u32 phase, 0;
    mbarrier.init.shared.b64 [done], 1;
  next: mov.u32 r, %nctaid.x; mad.lo.u32 r, y, r, x; mad.wide.u32 e, r, 4, d;
    red.global.add.u32 [e + 4], 1;
    mbarrier.arrive.expect_tx.shared.b64 _, [done], 16;
    barrier.cluster.arrive; barrier.cluster.wait; setp.eq.u32 q, rank, 0;
    @q clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [response], [done];
  wait: mbarrier.try_wait.parity.shared.b64 q, [done], phase; @!q bra wait;
    xor.b32 phase, phase, 1; ld.shared.b128 answer, [response];
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 q, answer; @!q ret;
    clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {x, y, _, _}, answer;
    add.u32 x, x, rank; bra next;)";
  on_b200([&] {
    cudaKernel_t kernel =
        load(replaced(ptx("sm_100a", body, "9.0"), ") {", ") .reqnctapercluster 2 {"));
    for (const dim3 grid : {dim3(2), dim3(6, 3), dim3(200, 100)}) {
      std::vector<int> counts(1 + grid.x * grid.y);
      int* words = device_zero(counts.size() * sizeof(int));
      EXPECT_OK(launch(kernel, words, grid));
      EXPECT_OK(cudaMemcpy(counts.data(), words, counts.size() * sizeof(int), cudaMemcpyDefault));
      EXPECT_EQ(std::count(counts.begin() + 1, counts.end(), 1), grid.x * grid.y);
      EXPECT_TRUE(grid.y == 1 || counts[0] < static_cast<int>(grid.x * grid.y)) << counts[0];
    }
  });
}

}  // namespace
}  // namespace blackwell
