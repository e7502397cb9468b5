#include "ptx/link/shared_layout.h"

#include <algorithm>
#include <numeric>

namespace softwarp::ptx {

uint64_t SharedLayout::offset_of(uint32_t variable) const {
  return offsets.at(std::ranges::lower_bound(variables, variable) - variables.begin());
}

SharedPlanner::SharedPlanner(const Linked& linked, const CallGraph& graph)
    : linked_(linked),
      graph_(graph),
      callees_(graph.nodes.size()),
      seen_from_(graph.nodes.size(), kNone) {
  // A routine that only leads to one other is skipped, so most searches are a few steps.
  std::vector<uint32_t> leads_to(graph.nodes.size());
  std::iota(leads_to.begin(), leads_to.end(), 0);
  for (size_t node = graph.nodes.size(); node-- > 0;) {
    const Routine& routine = linked.routines[graph.nodes[node].routine];
    for (const uint32_t callee : routine.callees) {
      if (graph.at(callee).reaches_shared)
        callees_[node].push_back(leads_to[graph.node_of.at(callee)]);
    }
    sort_unique(callees_[node]);
    if (routine.shared.empty() && callees_[node].size() == 1) leads_to[node] = callees_[node][0];
  }
}

std::vector<uint32_t> SharedPlanner::find_variables(uint32_t root) {
  std::vector<uint32_t> variables;
  for (std::vector<uint32_t> work{root}; !work.empty();) {
    const uint32_t node = work.back();
    work.pop_back();
    if (seen_from_[node] == root) continue;
    seen_from_[node] = root;
    const std::vector<uint32_t>& named = linked_.routines[graph_.nodes[node].routine].shared;
    variables.insert(variables.end(), named.begin(), named.end());
    work.insert(work.end(), callees_[node].begin(), callees_[node].end());
    uses_ += named.size() + callees_[node].size();
  }
  sort_unique(variables);
  return variables;
}

SharedLayout SharedPlanner::lay_out(uint32_t kernel_routine) {
  constexpr uint32_t kDynamicAlignment = 16;
  SharedLayout layout{.variables = find_variables(graph_.node_of.at(kernel_routine))};
  uint32_t end_alignment = 1;
  for (const uint32_t index : layout.variables) {
    const SharedVariable& variable = linked_.shared[index];
    layout.offsets.push_back(align_up(layout.static_size, variable.alignment));
    if (variable.is_dynamic) {
      end_alignment = std::max({end_alignment, kDynamicAlignment, variable.alignment});
    } else {
      layout.static_size = layout.offsets.back() + variable.size;
    }
  }
  layout.static_size = align_up(layout.static_size, end_alignment);
  for (size_t i = 0; i < layout.variables.size(); ++i) {
    if (linked_.shared[layout.variables[i]].is_dynamic) layout.offsets[i] = layout.static_size;
  }
  return layout;
}

}  // namespace softwarp::ptx
