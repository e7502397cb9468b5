// A launch hands a graph's nodes to streams, each after its predecessors. Kernels use every core
// anyway, so all nodes share the launch's stream, where Branches lets one make way for another.
// Branches get streams of their own for other contexts, for nodes that Branches cannot run, and for
// an observer or a schedule seed, which must not meet an order that the graph lacks.
#include <algorithm>
#include <atomic>
#include <span>
#include <unordered_map>

#include "device/base/kernel_output.h"
#include "device/graph/executable.h"
#include "device/graph/memory.h"
#include "device/stream/branches.h"
#include "device/stream/stream_context.h"
#include "device/stream/stream_shuffler.h"
#include "device/stream/transfer.h"

namespace softwarp::device::graph {
namespace {

constexpr size_t kMaxSideStreams = 32;
constexpr uint64_t kTurnsBeforeMakingWay = 64;

struct Step {
  Operation operation;
  std::vector<size_t> after;  // earlier steps
};

bool is_plain(const Step& step) { return !step.operation.acts_when_submitted(); }

// Whether each step follows the one before, so that none can run beside another.
bool is_chain(std::span<const Step> steps) {
  for (size_t i = 1; i < steps.size(); ++i) {
    if (std::ranges::count(steps[i].after, i - 1) == 0) return false;
  }
  return true;
}

void execute_step(const Step& step, const Execution& run, Branches* branches) {
  step.operation.execute(run.context, run.position, branches);
  run.context.output().flush_if_overdue();
}

void execute_chain(std::span<const Step> steps, const Execution& run) {
  for (const Step& step : steps) execute_step(step, run, run.branches);
}

// All the steps of a graph, which must be plain. They run in their order until one waits. Then the
// rest become pieces, and the one that waits is a piece without a body until it has ended.
void execute_all(std::span<const Step> steps, const Execution& run) {
  size_t running = 0;
  std::vector<Branches::Piece> pieces;  // null for the steps that are done
  Branches branches(run.branches, [&] {
    pieces.resize(steps.size());
    pieces[running] = branches.make();
    for (size_t i = running + 1; i < steps.size(); ++i) {
      pieces[i] = branches.make([&, i] { execute_step(steps[i], run, &branches); });
      for (const size_t earlier : steps[i].after) branches.order(pieces[earlier], pieces[i]);
      branches.release(pieces[i]);
    }
  });
  for (; running < steps.size(); ++running) {
    execute_step(steps[running], run, &branches);
    if (pieces.empty()) continue;
    branches.release(pieces[running]);
    return branches.finish();
  }
}

// Turns nested graphs into one list of steps.
class Flattener {
 public:
  // Gives the steps that end the graph.
  std::vector<size_t> add(const Graph& graph, const std::vector<size_t>& start) {
    for (const auto& [object, count] : graph.user_objects) user_objects.push_back(object);
    std::unordered_map<const Node*, size_t> step_of;
    std::vector<size_t> ends;
    for (const Node* node : graph.sorted()) {
      Step step;
      if (node->predecessors.empty()) step.after = start;
      for (const Edge& edge : node->predecessors) step.after.push_back(step_of[edge.node]);
      if (node->is_enabled) fill(step, node->operation);
      step_of[node] = steps.size();
      if (node->successors.empty()) ends.push_back(steps.size());
      steps.push_back(std::move(step));
    }
    return ends.empty() ? start : ends;
  }

  std::vector<Step> steps;
  std::vector<std::shared_ptr<Condition>> conditions;
  std::vector<std::shared_ptr<UserObject>> user_objects;

 private:
  void fill(Step& step, const Operation& operation) {
    if (const auto* child = operation.as<Child>()) {
      step.after = add(*child->graph, step.after);
    } else if (const auto* conditional = operation.as<Conditional>()) {
      step.operation = branch(*conditional);
    } else {
      step.operation = operation;
    }
  }

  // What runs depends on earlier kernels, so the stream's thread decides and does the work.
  Operation branch(const Conditional& node) {
    conditions.push_back(node.condition);
    auto bodies = std::make_shared<std::vector<std::vector<Step>>>();
    for (const auto& body : node.bodies) {
      std::vector<Step> outer = std::exchange(steps, {});
      add(*body, {});
      bodies->push_back(std::exchange(steps, std::move(outer)));
    }
    Operation decision = internal_operation(
        [bodies, type = node.type, condition = node.condition](const Execution& run) {
          const std::atomic_ref value(*reinterpret_cast<uint32_t*>(run.view(condition->address)));
          const auto take = [&](size_t body) {
            if (body < bodies->size()) execute_all((*bodies)[body], run);
          };
          if (type == CU_GRAPH_COND_TYPE_SWITCH) return take(value);
          if (type == CU_GRAPH_COND_TYPE_IF) return take(value != 0 ? 0 : 1);
          for (uint64_t turns = 1; value != 0 && run.context.status() == 0 && !run.is_cancelled();
               ++turns) {
            take(0);
            // The loop itself may be how this branch waits for another.
            if (turns % kTurnsBeforeMakingWay == 0 && run.branches != nullptr)
              run.branches->make_way();
          }
        });
    decision.context = &node.condition->context;
    return decision;
  }
};

}  // namespace

struct Executable::Plan {
  std::vector<Step> steps;
  std::vector<Fill> resets;
  std::vector<std::shared_ptr<UserObject>> user_objects;
  // Whether each allocation that the graph names must be live when it starts.
  std::unordered_map<GraphAllocation*, bool> needs_live;
  std::map<const StreamContext*, uint64_t> contexts;  // with their ids, which a reset changes
  bool keeps_branches_apart = stream_observer != nullptr || StreamShuffler::instance() != nullptr;
};

class Executable::Submission {
 public:
  Submission(Executable& executable, const Plan& plan, std::shared_ptr<Stream> origin)
      : executable_(executable), plan_(plan), origin_(std::move(origin)) {}

  void spread() {
    const Milestone start = origin_->mark();
    lanes_ = {{origin_}};
    std::vector<Milestone> done;
    for (const Step& step : plan_.steps) {
      Lane& lane = choose(step);
      Stream& stream = *lane.stream;
      if (step.after.empty() && lane.stream != origin_) stream.wait(start, Ordering::Other);
      for (const size_t earlier : step.after) {
        if (done[earlier].stream != lane.stream) stream.wait(done[earlier], Ordering::Other);
      }
      stream.submit(step.operation);
      lane.last = done.size();
      done.push_back(stream.tail());
    }
    for (const Lane& lane : lanes_) {
      if (lane.stream != origin_) origin_->wait(lane.stream->tail(), Ordering::Other);
    }
  }

 private:
  struct Lane {
    std::shared_ptr<Stream> stream;
    std::optional<size_t> last;  // step
  };

  // A step goes on where a predecessor has stopped, if it can.
  Lane& choose(const Step& step) {
    StreamContext& context =
        step.operation.context != nullptr ? *step.operation.context : origin_->context();
    Lane* oldest = nullptr;
    size_t in_use = 0;
    for (Lane& lane : lanes_) {
      if (&lane.stream->context() != &context) continue;
      if (!lane.last || std::ranges::count(step.after, *lane.last) > 0) return lane;
      if (oldest == nullptr || lane.last < oldest->last) oldest = &lane;
      if (lane.stream != origin_) ++in_use;
    }
    if (oldest != nullptr && (!plan_.keeps_branches_apart || in_use == kMaxSideStreams))
      return *oldest;
    lanes_.push_back({side_stream(context, in_use)});
    return lanes_.back();
  }

  std::shared_ptr<Stream> side_stream(StreamContext& context, size_t index) {
    for (const auto& [stream, context_id] : executable_.side_streams_) {
      if (&stream->context() == &context && context_id == context.id() && index-- == 0)
        return stream;
    }
    auto stream = context.create_stream(Stream::Kind::NonBlocking);
    executable_.side_streams_.emplace_back(stream, context.id());
    return stream;
  }

  Executable& executable_;
  const Plan& plan_;
  const std::shared_ptr<Stream> origin_;
  std::vector<Lane> lanes_;
};

std::shared_ptr<const Executable::Plan> Executable::plan() {
  const auto guard = lock();
  if (plan_ != nullptr) return plan_;
  Flattener flattener;
  flattener.add(*graph_, {});
  auto plan = std::make_shared<Plan>();
  plan->steps = std::move(flattener.steps);
  plan->user_objects = std::move(flattener.user_objects);
  for (const auto& condition : flattener.conditions) {
    if (!condition->is_reset_at_launch) continue;
    plan->resets.push_back({{condition->address}, condition->default_value, sizeof(uint32_t), 1});
  }
  const bool has_branches = !is_chain(plan->steps);
  for (const Step& step : plan->steps) {
    if (const auto* node = step.operation.as<Allocate>()) {
      plan->needs_live.emplace(node->allocation.get(), false);
    } else if (const auto* node = step.operation.as<Free>()) {
      plan->needs_live.emplace(node->allocation.get(), true);
    }
    if (has_branches && (step.operation.may_wait || !is_plain(step))) {
      plan->keeps_branches_apart = true;
    }
    if (StreamContext* context = step.operation.context)
      plan->contexts.emplace(context, context->id());
  }
  return plan_ = std::move(plan);
}

// Each run of plain steps is one operation, so that a launch neither copies them nor fills the
// queue.
void Executable::submit_in_line(const std::shared_ptr<const Plan>& plan, Stream& stream) {
  for (auto next = plan->steps.begin(); next != plan->steps.end();) {
    const std::span steps(next, std::find_if_not(next, plan->steps.end(), is_plain));
    if (steps.empty()) {
      stream.submit((next++)->operation);
      continue;
    }
    stream.submit(internal_operation([plan, steps](const Execution& run) {
      steps.size() == plan->steps.size() ? execute_all(steps, run) : execute_chain(steps, run);
    }));
    next += std::ssize(steps);
  }
}

void Executable::launch(const std::shared_ptr<Stream>& stream) {
  stream->refuse_if_capturing();
  const std::shared_ptr<const Plan> plan = this->plan();
  const std::lock_guard guard(launch_mutex_);
  bool is_local = true;
  for (const auto& [context, id] : plan->contexts) {
    context->check();
    require(context->id() == id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    is_local = is_local && context == &stream->context();
  }
  const bool frees_first = (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  for (const auto& [allocation, needs_live] : plan->needs_live) {
    require(allocation->is_live() == needs_live || (frees_first && !needs_live));
  }

  if (last_launch_.stream != nullptr && last_launch_.stream != stream) {
    stream->wait(last_launch_, Ordering::Other);
  }
  for (const auto& [allocation, needs_live] : plan->needs_live) {
    if (!needs_live && allocation->is_live()) allocation->end(stream.get());
  }
  for (const Fill& reset : plan->resets) stream->submit(reset);
  if (is_local && !plan->keeps_branches_apart) {
    submit_in_line(plan, *stream);
  } else {
    Submission(*this, *plan, stream).spread();
  }
  if (!plan->user_objects.empty()) {
    stream->submit(internal_operation([kept = plan->user_objects](const Execution&) {}));
  }
  last_launch_ = stream->tail();
}

}  // namespace softwarp::device::graph
