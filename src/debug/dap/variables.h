// The tree of variables that an editor shows. Its numbers last until the program moves.
#pragma once

#include <string>
#include <vector>

#include "debug/session/session.h"

namespace softwarp::debug {

class VariableTree {
 public:
  enum class Group : uint8_t { Locals, BuiltIns, Registers, Parts };
  struct Item {
    std::string name;
    std::string expression;
    Value value;
    size_t level = 0;  // of its frame
  };

  explicit VariableTree(Session& session) : session_(session) {}

  void clear() { nodes_.clear(); }
  size_t add_scope(Group group, size_t level);
  // 0 if it has no parts.
  size_t add(const Item& item);
  // `count` of them from `start`, or all. These two throw Error.
  std::vector<Item> children(size_t reference, uint64_t start, uint64_t count) const;
  Item child(size_t reference, const std::string& name) const;

 private:
  struct Node {
    Group group;
    Item item;
  };

  const Node& node_at(size_t reference) const;

  Session& session_;
  std::vector<Node> nodes_;
};

}  // namespace softwarp::debug
