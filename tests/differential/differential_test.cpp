// Random kernels must give the same bits, or the same fault, unoptimised, optimised and compiled.
// FUZZ_FIRST and FUZZ_COUNT choose other seeds; FUZZ_SHRINK limits the tries to shrink a failure.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/time.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "engine/program.h"
#include "generator.h"
#include "ir/analysis/ssa_verifier.h"
#include "ir/flow.h"
#include "ir/passes/passes.h"
#include "ir/text/text.h"
#include "rows.h"

namespace softwarp::differential {
namespace {

constexpr uint32_t kUsualCount = 400;
constexpr uint32_t kUsualTries = 40;
constexpr int kMostListed = 8;
constexpr int kMostFailures = 3;
constexpr int kCpuSecondsOfHang = 30;

uint32_t setting(const char* name, uint32_t usual) {
  const char* text = std::getenv(name);
  return text ? std::stoul(text) : usual;
}

// A crash or a hang still names its seed.
void name_seed_on_death(uint32_t seed) {
  static char line[64];
  static const int kErrors = dup(STDERR_FILENO);
  *fmt::format_to(line, "the kernel of seed {} crashed or hung\n", seed) = '\0';
  for (const int signal : {SIGSEGV, SIGILL, SIGFPE, SIGBUS, SIGABRT, SIGPROF})
    std::signal(signal, [](int) {
      std::ignore = write(kErrors, line, std::strlen(line));
      _exit(1);
    });
  const itimerval timer{.it_value = {kCpuSecondsOfHang}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

std::string describe_place(const Case& made, uint32_t at) {
  for (auto area = made.areas.rbegin(); area != made.areas.rend(); ++area)
    if (at >= area->start)
      return fmt::format("{} {}, byte {}", area->name, (at - area->start) / area->stride,
                         (at - area->start) % area->stride);
  return fmt::format("byte {} of the buffer", at);
}

std::string compare_memory(const Case& made, const Outcome& got, const Outcome& wanted) {
  if (got.memory == wanted.memory) return {};
  std::string text;
  int count = 0;
  for (uint32_t at = 0; at < kBufferSize; at += sizeof(uint32_t)) {
    uint32_t mine = 0, theirs = 0;
    std::memcpy(&mine, &got.memory[at], sizeof mine);
    std::memcpy(&theirs, &wanted.memory[at], sizeof theirs);
    if (mine != theirs && ++count <= kMostListed)
      text += fmt::format("  {}: {:08x}, not {:08x}\n", describe_place(made, at), mine, theirs);
  }
  return fmt::format("{} words differ\n{}", count, text);
}

bool is_planned(const Case& made, const engine::Fault& fault) {
  return made.planned_fault != 0 &&
         (fault.origin == made.planned_fault || fault.kind == engine::FaultKind::Deadlock);
}

// After a fault, memory depends on how far the other warps have come. So does the fault itself if
// it was not planned, since many threads may have it.
std::string compare(const Case& made, const Outcome& got, const Outcome& wanted) {
  if (!got.fault && !wanted.fault)
    return got.printed != wanted.printed ? "it prints other text\n"
                                         : compare_memory(made, got, wanted);
  if (got.fault && wanted.fault &&
      (!is_planned(made, *wanted.fault) ||
       (got.fault->kind == wanted.fault->kind && got.fault->message == wanted.fault->message)))
    return {};
  const auto text = [](const Outcome& one) { return one.fault ? one.fault->message : "no fault"; };
  return fmt::format("\n  {}\ninstead of\n  {}\n", text(got), text(wanted));
}

ir::Kernel optimized(ir::Kernel kernel) {
  ir::optimize(kernel);
  return kernel;
}

// How the ways up to the `last` differ, or nothing.
std::string find_difference(const Case& made, Way last) {
  if (std::string fault = ir::verify(made.kernel); !fault.empty())
    return "as built, " + fault + "\n";
  const ir::Kernel ssa = optimized(made.kernel);
  for (const auto verify : {ir::verify, ir::verify_ssa})
    if (std::string fault = verify(ssa); !fault.empty()) return "optimised, " + fault + "\n";
  engine::Program program(made.kernel);
  const Outcome wanted = run(made, program, Way::Unoptimized);
  if (std::string text = compare(made, run(made, program, Way::Optimized), wanted); !text.empty())
    return "optimised, " + text;
  const bool is_long = ir::block_starts(ssa).back() >= engine::jit::kLongKernel;
  // Each way's code takes the place of that before it.
  for (const auto& [way, name] : {std::pair(Way::Quick, "quick"),
                                  {Way::Tangled, "tangled"},
                                  {Way::Mixed, "mixed"},
                                  {Way::Compiled, "compiled"}}) {
    if (way > last || (way == Way::Mixed && !is_long)) continue;
    // A kernel that does not compile is interpreted, with a message.
    testing::internal::CaptureStderr();
    const Outcome got = run(made, program, way);
    if (std::string said = testing::internal::GetCapturedStderr(); !said.empty()) return said;
    if (const std::string text = compare(made, got, wanted); !text.empty())
      return fmt::format("{}{}, {}", name, made.alternates ? " and alternating" : "", text);
  }
  return {};
}

// Drops ever shorter runs of statements, if the ways still differ without them.
Case shrink(uint32_t seed, Way last) {
  std::set<uint32_t> dropped;
  const uint32_t statements = generate(seed).statements;
  uint32_t tries = setting("FUZZ_SHRINK", kUsualTries);
  for (uint32_t length = std::bit_floor(statements); length > 0; length /= 2)
    for (uint32_t first = 1; first <= statements && tries > 0; first += length) {
      std::set<uint32_t> more = dropped;
      for (uint32_t number = first; number < first + length && number <= statements; ++number)
        more.insert(number);
      if (more == dropped) continue;
      --tries;
      name_seed_on_death(seed);
      if (!find_difference(generate(seed, more), last).empty()) dropped = std::move(more);
    }
  return generate(seed, dropped);
}

std::string explain(uint32_t seed, Way last, const std::string& difference) {
  const Case made = shrink(seed, last);
  const std::string still = find_difference(made, last);
  const engine::Dim3 block = made.block;
  return fmt::format(
      "FUZZ_FIRST={} FUZZ_COUNT=1: {}{} blocks of {} x {} x {}, in clusters of {}{}\n"
      "Shrunk, as built:\n{}Optimised:\n{}",
      seed, still.empty() ? difference : still, made.grid.x, block.x, block.y, block.z,
      made.cluster.x, made.kernel.lock_step ? ", in lock step" : "", ir::print(made.kernel),
      ir::verify(made.kernel).empty() ? ir::print(optimized(made.kernel)) : "");
}

void expect_agreement(Way last, uint32_t usual_count) {
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  const uint32_t first = setting("FUZZ_FIRST", 0);
  const uint32_t count = setting("FUZZ_COUNT", usual_count);
  int failures = 0;
  for (uint32_t seed = first; seed - first < count && failures < kMostFailures; ++seed) {
    name_seed_on_death(seed);
    if (const std::string difference = find_difference(generate(seed), last); !difference.empty()) {
      fmt::print(stderr, "seed {} fails; shrinking it\n", seed);
      ADD_FAILURE() << explain(seed, last, difference);
      ++failures;
    }
  }
}

TEST(Differential, AllWaysAgreeOnRandomKernels) { expect_agreement(Way::Compiled, kUsualCount); }

TEST(Differential, QuickCodeAgrees) { expect_agreement(Way::Tangled, 3 * kUsualCount); }

// Without LLVM a kernel costs a fortieth.
TEST(Differential, PassesChangeNoResult) { expect_agreement(Way::Optimized, 10 * kUsualCount); }

// A row whose operands the generator cannot make would be left out, or would always fault.
TEST(Differential, TheUsualSeedsRunEveryRow) {
  std::vector<bool> has_run(row_count());
  uint32_t planned = 0, unplanned = 0;
  for (uint32_t seed = 0; seed < kUsualCount; ++seed) {
    name_seed_on_death(seed);
    const Case made = generate(seed);
    engine::Program program(made.kernel);
    const std::optional<engine::Fault> fault = run(made, program, Way::Unoptimized).fault;
    if (fault) ++(is_planned(made, *fault) ? planned : unplanned);
    if (fault && !is_planned(made, *fault)) continue;
    for (const ir::Block& block : made.kernel.blocks)
      for (const ir::Instruction& in : block.code)
        if (!fault || in.origin == made.planned_fault) has_run[row_of(in)] = true;
  }
  for (size_t row = 0; row < row_count(); ++row)
    EXPECT_TRUE(has_run[row] || !is_built(row)) << "no kernel has run " << info_of_row(row).name;
  EXPECT_GT(planned, 0);
  EXPECT_EQ(unplanned, 0);
}

}  // namespace
}  // namespace softwarp::differential
