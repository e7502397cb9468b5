// Chooses the engine for a launch.
#include "engine/launch.h"

#include <fmt/core.h>

#include "engine/interp/interpreter.h"
#include "engine/interpret_block.h"
#include "engine/jit/runner.h"
#include "engine/observer.h"
#include "engine/program.h"
#include "engine/reshape.h"
#include "engine/schedule/grid.h"
#include "engine/settings.h"

namespace softwarp::engine {
namespace {

std::optional<Fault> run_grid(Launch launch, const Executable& executable,
                              const Portion* portion = nullptr, const Launch* stated = nullptr) {
  const auto run_on = [&](const Engine& engine) {
    return Grid(launch, executable.kernel, engine, executable.polls, executable.is_brief, portion,
                stated)
        .run();
  };
  const Settings& chosen = settings();
  if (launch.observer || chosen.schedule_seed || chosen.engine == EngineChoice::Interpreter)
    return run_on(interp::InterpreterEngine(executable.decoded, launch.observer));
  // Facts would not hold if another stream wrote the constants meanwhile.
  std::vector<std::byte> constants;
  if (launch.program->variants().reads_constants()) {
    constants.assign(launch.constants.begin(), launch.constants.end());
    launch.constants = constants;
  }
  const bool alternates = chosen.engine == EngineChoice::Alternating;
  const jit::Choice choice =
      launch.program->variants().choose(launch, {.block = launch.block,
                                                 .has_long_grid = launch.grid.x > jit::kShortGrid,
                                                 .enters_loops = alternates,
                                                 .interruptible = chosen.timeout_seconds > 0,
                                                 .is_tangled = chosen.tangles});
  for (jit::Variant* variant : {choice.everywhere, choice.inner})
    if (variant && (chosen.engine == EngineChoice::Jit || alternates)) variant->compile();
  return run_on(jit::JitEngine(executable.decoded, choice));
}

std::optional<Fault> run_portions(const Launch& launch, const Executable& executable) {
  std::optional<Portion> portion = launch.observer ? launch.observer->next_portion() : std::nullopt;
  if (!portion) return run_grid(launch, executable);
  for (; portion; portion = launch.observer->next_portion()) {
    Launch part = launch;
    if (!portion->is_observed) part.observer = nullptr;
    if (!part.observer && portion->runs[0].count == launch.grid.count()) return run(part);
    if (auto fault = run_grid(part, launch.program->executable(portion->is_observed), &*portion))
      return fault;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Fault> interpret_block(const Launch& launch, Dim3 block) {
  const Executable& executable = launch.program->executable(false);
  if (!executable.problem.empty()) return Fault{FaultKind::Unsupported, executable.problem};
  const Portion one{{{(uint64_t{block.z} * launch.grid.y + block.y) * launch.grid.x + block.x, 1}}};
  const interp::InterpreterEngine engine(executable.decoded, nullptr);
  return Grid(launch, executable.kernel, engine, executable.polls, executable.is_brief, &one).run();
}

std::optional<Fault> run(const Launch& launch) {
  const Executable& executable = launch.program->executable(launch.observer != nullptr);
  if (!executable.problem.empty())
    return Fault{FaultKind::Unsupported, fmt::format("kernel {} cannot run: {}",
                                                     executable.kernel.name, executable.problem)};
  if (const std::optional<Reshaped> other = reshape(launch))
    return run_grid(other->launch, other->launch.program->executable(false), nullptr, &launch);
  if (launch.observer) launch.observer->begin(launch, executable.kernel);
  std::optional<Fault> fault;
  if (!launch.observer || !launch.observer->run_instead()) fault = run_portions(launch, executable);
  if (launch.observer) launch.observer->end(fault);
  return fault;
}

}  // namespace softwarp::engine
