#include "check/families.h"

#include <utility>

namespace softwarp::check {
namespace {

thread_local constinit const VectorClock* launchers_knowledge = nullptr;

}  // namespace

void set_launchers_knowledge(const VectorClock* clock) { launchers_knowledge = clock; }

Families::Moment* Families::Family::moment_of(const Piece& piece) {
  if (piece == nullptr) return nullptr;
  return &moments.try_emplace(piece.get(), piece).first->second;
}

// The moment has passed, so nothing more comes before it.
VectorClock Families::settle(Moment& moment) {
  for (std::vector<Moment*> path{&moment}; !path.empty();) {
    Moment& last = *path.back();
    if (last.earlier.empty()) {
      path.pop_back();
    } else if (Moment* before = last.earlier.back(); !before->earlier.empty()) {
      path.push_back(before);
    } else {
      last.clock.join(before->clock);
      last.earlier.pop_back();
    }
  }
  return moment.clock;
}

void Families::order(Position position, const Piece& earlier, const Piece& later) {
  if (earlier == nullptr || later == nullptr) return;
  const std::scoped_lock lock(mutex_);
  Family& family = families_[position.stream];
  family.moment_of(later)->earlier.push_back(family.moment_of(earlier));
}

uint64_t Families::queue(Position position, const Piece& parent, const Piece& after,
                         const Piece& completion) {
  const std::scoped_lock lock(mutex_);
  Family& family = families_[position.stream];
  Child child{{}, family.moment_of(after), family.moment_of(completion)};
  if (launchers_knowledge != nullptr) {
    child.launcher = *launchers_knowledge;
  } else {
    const OperationRef whole = parent ? family.moment_of(parent)->running : order_.take(position);
    child.launcher = whole->knowledge(Operation::kWhole);
  }
  family.children.emplace(++family.last_child, std::move(child));
  return family.last_child;
}

OperationRef Families::begin(Position position, uint64_t number) {
  const std::scoped_lock lock(mutex_);
  Child& child = families_[position.stream].children.at(number);
  if (child.after != nullptr) child.launcher.join(settle(*child.after));
  child.operation = order_.make_part(*order_.take(position), child.launcher, true);
  return child.completion->running = child.operation;
}

void Families::end(Position position, uint64_t number) {
  const std::scoped_lock lock(mutex_);
  const auto node = families_[position.stream].children.extract(number);
  const Child& child = node.mapped();
  child.completion->clock.join(child.operation->knowledge(Operation::kWhole));
  child.operation->pools = {};
}

void Families::forget(Position position) {
  const std::scoped_lock lock(mutex_);
  families_.erase(position.stream);
}

}  // namespace softwarp::check
