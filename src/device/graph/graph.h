// A graph of work as the program builds it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "device/graph/node.h"

namespace softwarp::device::graph {

inline constexpr uint32_t kMaxNesting = 128;

// Guards all graphs, nodes and captures. Nobody waits for a stream while holding it.
std::unique_lock<std::recursive_mutex> lock();

// Runs the program's destructor, on a thread of its own, when the last owner lets go.
struct UserObject {
  UserObject(CUhostFn destructor, void* data) : destructor(destructor), data(data) {}
  UserObject(const UserObject&) = delete;
  UserObject& operator=(const UserObject&) = delete;
  ~UserObject();

  const CUhostFn destructor;
  void* const data;
  uint64_t program_references = 0;
};

class Graph {
 public:
  Graph();

  // Puts the graph, its nodes and the graphs in them into Handles<Graph> and Handles<Node>, along
  // with those added later; `withdraw` takes them out. An executable's copy is never published.
  static Graph* publish(const std::shared_ptr<Graph>& graph);
  void withdraw();

  // In the order of their making.
  std::vector<Node*> nodes() const;
  size_t size() const { return nodes_.size(); }
  Node& add(Operation operation, std::span<const Edge> predecessors);
  void replace(Node& node, Operation operation);
  void remove(Node& node);
  void connect(Node& from, Node& to, CUgraphEdgeData data);
  void disconnect(Node& from, Node& to);

  // Each node after its predecessors, and otherwise as in nodes(). Short if there is a cycle.
  std::vector<Node*> sorted() const;
  // Deep. Memory and conditions are shared with the original.
  std::shared_ptr<Graph> copy() const;
  // Fails unless this graph is a copy of the node's.
  Node& copy_of(const Node& original) const;
  // Whether it, or a graph in it, has memory or conditional nodes. Such a graph is not cloned, and
  // has one executable at a time.
  bool is_unique() const;
  uint32_t depth() const;

  uint64_t add_condition(std::shared_ptr<Condition> condition);
  // Looks in the enclosing graphs too.
  std::shared_ptr<Condition> find_condition(uint64_t handle) const;
  const std::vector<std::shared_ptr<Condition>>& conditions() const { return conditions_; }

  const uint64_t id;  // unique in the process
  Graph* parent = nullptr;
  bool is_conditional_body = false;
  uint32_t captures = 0;  // while one adds to the graph, no node of it may be destroyed
  std::weak_ptr<void> executable;
  std::map<std::shared_ptr<UserObject>, uint64_t> user_objects;  // with their reference counts

 private:
  void check_operation(const Operation& operation) const;
  void adopt_graphs(const Node& node);

  std::map<uint64_t, std::shared_ptr<Node>> nodes_;  // by id
  std::unordered_map<uint64_t, Node*> copies_;       // by the original's id
  std::vector<std::shared_ptr<Condition>> conditions_;
  size_t memory_nodes_ = 0;
  bool is_published_ = false;
};

// In Graphviz's language.
std::string to_dot(const Graph& graph);

}  // namespace softwarp::device::graph
