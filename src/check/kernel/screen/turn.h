// A screened launch runs alone: no other may see, or change, what it may yet take back. Launches
// that the rules watch run beside each other. They may wait for work to come, so the screen never
// waits for them.
#pragma once

namespace softwarp::check {

class Turn {
 public:
  explicit Turn(bool wants_to_be_alone);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  static bool is_any_alone();
  bool is_alone() const { return is_alone_; }
  void admit_others();

 private:
  bool is_alone_ = false;
};

}  // namespace softwarp::check
