// Makes the copy of a kernel that logs what the screen needs to know.
#pragma once

#include <memory>
#include <vector>

#include "check/kernel/code/facts.h"
#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/screen/events.h"
#include "check/kernel/screen/gathers.h"
#include "engine/launch.h"
#include "ir/builder.h"

namespace softwarp::check {

struct Instrumented {
  const char* obstacle = nullptr;  // why the kernel cannot be screened
  std::shared_ptr<engine::Program> program;
  std::vector<Event> events;
  // Unless it races, what it stores follows from what it loads: nothing depends on an atomic's
  // turn, or on memory behind a texture.
  bool is_repeatable = false;
  Cares possible_cares = 0;
  // It gives up as soon as a poll must be repeated. With the blocks in order, a look-back never is.
  bool polls = false;
  std::vector<Gather> gathers;  // loads without an event
};

// `kernel` is the one that observers get. It can be screened if it takes no locks, has no effect
// but on memory, and orders its threads only by barriers of a whole block or warp.
Instrumented instrument(const ir::Kernel& kernel, const KernelFacts& facts,
                        const ProvenancePlan& plan, Cares cares);

void emit_log_event(ir::Builder& builder, uint32_t site, ir::Value address,
                    ir::Value lanes = ir::imm_pred(true), ir::Value epoch = ir::imm32(0));

}  // namespace softwarp::check
