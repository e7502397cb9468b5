// A picture of a graph, for cuGraphDebugDotPrint.
#include <fmt/core.h>

#include "device/graph/graph.h"
#include "device/graph/memory.h"
#include "device/launch/kernel_launch.h"
#include "device/module/module.h"
#include "device/stream/transfer.h"

namespace softwarp::device::graph {
namespace {

std::string text_of(const engine::Dim3& size) {
  return fmt::format("({}, {}, {})", size.x, size.y, size.z);
}

// The names of kernels and of libraries' functions are identifiers, and so need no escapes.
std::string label_of(const Operation& operation) {
  using Kind = OperationKind;
  switch (operation.kind) {
    case Kind::Kernel: {
      const KernelLaunch& launch = *operation.as<KernelLaunch>();
      return fmt::format("KERNEL\\n{}\\ngrid {}, block {}", launch.function->kernel().name(),
                         text_of(launch.shape.grid), text_of(launch.shape.block));
    }
    case Kind::Library:
      return fmt::format("KERNEL\\n{}", operation.name);
    case Kind::Copy: {
      const Copy& copy = *operation.as<Copy>();
      return fmt::format("MEMCPY\\n{} bytes from {:#x} to {:#x}", copy.target().size(),
                         copy.from.address, copy.to.address);
    }
    case Kind::Fill: {
      const Fill& fill = *operation.as<Fill>();
      return fmt::format("MEMSET\\n{} bytes at {:#x} to {:#x}", fill.target().size(),
                         fill.to.address, fill.value);
    }
    case Kind::HostCall:
      return "HOST";
    case Kind::Words:
      return "BATCH_MEM_OP";
    case Kind::RecordEvent:
      return "EVENT_RECORD";
    case Kind::WaitForEvent:
      return "EVENT_WAIT";
    case Kind::Allocate: {
      const Allocate& node = *operation.as<Allocate>();
      return fmt::format("MEM_ALLOC\\n{} bytes at {:#x}", node.size, node.allocation->address());
    }
    case Kind::Free:
      return fmt::format("MEM_FREE\\n{:#x}", operation.as<Free>()->allocation->address());
    case Kind::Graph:
      return "GRAPH";
    case Kind::Conditional: {
      constexpr const char* kTypes[] = {"if", "while", "switch"};
      return fmt::format("CONDITIONAL\\n{}", kTypes[operation.as<Conditional>()->type]);
    }
    case Kind::Empty:
    case Kind::Callback:
    case Kind::Internal:
      break;
  }
  return "EMPTY";
}

void describe(const Graph& graph, std::string& text) {
  for (const Node* node : graph.nodes()) {
    text += fmt::format("  node_{} [label=\"{}\"];\n", node->id, label_of(node->operation));
    for (const Edge& edge : node->successors) {
      text += fmt::format("  node_{} -> node_{};\n", node->id, edge.node->id);
    }
    int index = 0;
    for (const Graph* inner : graphs_in(node->operation)) {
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
