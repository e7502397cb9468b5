// From a kernel in SSA form to the lower form, and the passes that make that fast.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "engine/jit/lower/builder.h"
#include "engine/jit/lower/homes.h"
#include "engine/jit/lower/plan.h"

namespace softwarp::engine::jit::lower {

// On the kernel

// Ends a block after each barrier and Yield, and when it is very long.
void split_blocks(ir::Kernel& kernel);

// Wraps regions whose addresses are vectors in a loop over classes of lanes within which they are
// not. Gives nothing if there is no such region.
std::unique_ptr<const Plan> serialize_regions(const Plan& plan);

// The general form, which is right for any kernel

// Makes lanes into masks, and all branches scalar. Accesses and intrinsics go to the runtime.
// Only a tangled kernel needs the file.
Function lower_masks(const Plan& plan, const RegisterFile& file);

// Where the kernel runs a lane at a time, gives that lane to the instructions that have a mask.
void confine_masks(Function& function, const Plan& plan);

// Emits an operation across the lanes of `mask`.
void lower_collective(Builder& b, const ir::Instruction& in, Value mask);

// How much the code can run at once. Beyond a warp, loop_over_warps must follow.
Extent widest_extent(const Function& function, const Plan& plan);
// Whether each warp is to run in a row of blocks before the next warp does.
bool sweeps_rows(const Plan& plan);

// Saves and restores the values that outlast a pause or a part, and describes them in the image.
// `registers` has the interpreter's register for each value.
void lay_out_frame(Function& function, const Plan& plan, std::span<const uint32_t> registers);

// Each of these keeps the function right, and may be left out, but for insert_checks.

// Does f64 arithmetic in a kernel that flushes without the runtime, where that changes nothing.
void test_for_tiny_doubles(Function& function, const Plan& plan);
// Tests whether a shared divisor is a power of two, and then shifts.
void guess_shifts(Function& function, const Plan& plan);
// Makes the negation of an f64 a part of the multiply-add that takes it.
void fold_negations(Function& function, const Plan& plan);
// Does the accesses that it can without the runtime, a lane at a time.
void inline_accesses(Function& function, const Plan& plan);
// Moves the lanes of an access together where its address has a shape.
void use_patterns(Function& function, const Plan& plan);
// Gives a kernel that runs a lane at a time one plain stack for all its threads.
void flatten_stack(Function& function, const Plan& plan);
// Tests whether addresses without a shape are consecutive all the same, and then does so too.
void guess_runs(Function& function, const Plan& plan);
// Gives a span, and no guard, to the accesses that facts say are inside.
void trust_facts(Function& function, const Plan& plan);
// Puts a copy beside a loop, which runs if one test before it finds that accesses stay inside.
void hoist_checks(Function& function, const Plan& plan);
// Guards each access that has no span yet.
void insert_checks(Function& function, const Plan& plan);
// Gives a span that stays fixed to the accesses through each pointer among the parameters.
void follow_parameters(Function& function, const Plan& plan);
// Drops the checks that ranges decide.
void prove_checks(Function& function, const Plan& plan);
// Marks the accesses whose way through the runtime need not join the usual one with values.
void shorten_slow_paths(Function& function, const Plan& plan);
// Treats the words of a small frame as registers, among which each lane selects.
void promote_arrays(Function& function, const Plan& plan);
// The words of such a frame, or 0 if it is too large.
uint32_t promoted_words(const ir::Kernel& kernel);
// Keeps the addresses of a gather as a pointer and indices.
void narrow_gathers(Function& function, const Plan& plan);
// Makes one store of those that fill a record for each lane.
void join_stores(Function& function, const Plan& plan);
// Asks early for the lines that later warps, or later rounds of a loop, will want.
void add_prefetches(Function& function, const Plan& plan);
// Marks the atomics on one word that end a kernel, so that a row of blocks makes them together.
void defer_atomics(Function& function, const Plan& plan);
// Compares consecutive lanes with one limit by arithmetic on scalars.
void compare_runs(Function& function, const Plan& plan);
// Does the directed roundings that are common without a switch of the CPU's mode.
void round_by_error(Function& function, const Plan& plan);
// Takes a shorter way to a power of two that is flushed.
void shorten_exp2(Function& function, const Plan& plan);
// Makes the code between two barriers a loop over the warps, and the kernel one over blocks.
void loop_over_warps(Function& function, const Plan& plan);
// Where that cannot be done, guesses the point at which the next warp stands.
void chain_warps(Function& function, const Plan& plan);

struct Pass {
  std::string_view name;
  void (*run)(Function&, const Plan&);
  bool serves_avx512 = true;
};

// Those, in the order in which they run.
extern const std::span<const Pass> kPasses;

// The CPU's manuals promise a whole move only for each lane's own 16 bytes.
bool may_move_together(const Instruction& access);
// Sets an access's span.
void read_span(Builder& b, Instruction& access);
// Does that and says so, if the access needs no check.
bool trust(Builder& b, Instruction& access);
// For each access without a span, the one whose check serves for it too: it lies a little lower,
// and spans end early.
std::vector<size_t> find_check_leaders(const Function& function,
                                       const std::vector<Instruction>& code);
// A check of its bases or of its lanes.
Value check(Builder& b, Kind kind, const Instruction& access);

// The function points into the plan.
struct Lowered {
  std::unique_ptr<const Plan> plan;
  Function function;
};

// All steps, for an optimised kernel.
Lowered lower(ir::Kernel kernel, const Specialization& specialization,
              std::span<const Pass> passes = kPasses,
              const Effort& effort = {.optimizes_all = true});

}  // namespace softwarp::engine::jit::lower
