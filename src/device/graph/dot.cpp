// A picture of a graph, for cuGraphDebugDotPrint.
#include <fmt/core.h>

#include "device/graph/graph.h"
#include "device/graph/memory.h"
#include "device/module/module.h"

namespace softwarp::device::graph {
namespace {

std::string text_of(const engine::Dim3& size) {
  return fmt::format("({}, {}, {})", size.x, size.y, size.z);
}

// A kernel's name is an identifier of PTX, and so needs no escapes.
struct Label {
  std::string operator()(const Empty&) const { return "EMPTY"; }
  std::string operator()(const RunKernel& node) const {
    const KernelLaunch& launch = node.launch;
    return fmt::format("KERNEL\\n{}\\ngrid {}, block {}", launch.function->kernel().name(),
                       text_of(launch.shape.grid), text_of(launch.shape.block));
  }
  std::string operator()(const RunCopy& node) const {
    const Copy& copy = node.copy;
    return fmt::format("MEMCPY\\n{} bytes from {:#x} to {:#x}",
                       copy.width * copy.height * copy.depth, copy.from.address, copy.to.address);
  }
  std::string operator()(const RunFill& node) const {
    const Fill& fill = node.fill;
    return fmt::format("MEMSET\\n{} bytes at {:#x} to {:#x}",
                       fill.width * fill.element_size * fill.height * fill.depth, fill.to.address,
                       fill.value);
  }
  std::string operator()(const HostCall&) const { return "HOST"; }
  std::string operator()(const RunChild&) const { return "GRAPH"; }
  std::string operator()(const RecordEvent&) const { return "EVENT_RECORD"; }
  std::string operator()(const WaitForEvent&) const { return "EVENT_WAIT"; }
  std::string operator()(const Allocate& node) const {
    return fmt::format("MEM_ALLOC\\n{} bytes at {:#x}", node.size, node.allocation->address());
  }
  std::string operator()(const Free& node) const {
    return fmt::format("MEM_FREE\\n{:#x}", node.allocation->address());
  }
  std::string operator()(const WordOperations&) const { return "BATCH_MEM_OP"; }
  std::string operator()(const Conditional& node) const {
    if (node.type == CU_GRAPH_COND_TYPE_IF) return "CONDITIONAL\\nif";
    return node.type == CU_GRAPH_COND_TYPE_WHILE ? "CONDITIONAL\\nwhile" : "CONDITIONAL\\nswitch";
  }
};

void describe(const Graph& graph, std::string& text) {
  for (const Node* node : graph.nodes()) {
    text += fmt::format("  node_{} [label=\"{}\"];\n", node->id, std::visit(Label{}, node->action));
    for (const Edge& edge : node->successors) {
      text += fmt::format("  node_{} -> node_{};\n", node->id, edge.node->id);
    }
    int index = 0;
    for (const Graph* inner : graphs_in(node->action)) {
      text += fmt::format("  subgraph cluster_{}_{} {{\n", node->id, index++);
      describe(*inner, text);
      text += "  }\n";
      for (const Node* root : inner->nodes()) {
        if (!root->predecessors.empty()) continue;
        text += fmt::format("  node_{} -> node_{} [style=dashed];\n", node->id, root->id);
      }
    }
  }
}

}  // namespace

std::string to_dot(const Graph& graph) {
  std::string text = "digraph dot {\n  node [shape=box];\n";
  describe(graph, text);
  return text + "}\n";
}

}  // namespace softwarp::device::graph
