// Copies and fills: what they define, touch and overrun.
#pragma once

#include <vector>

#include "check/history.h"
#include "check/host/watch.h"
#include "check/journal.h"
#include "check/region.h"
#include "device/stream/work.h"

namespace softwarp::check {

// Each function ignores other kinds of work.
class Transfers {
 public:
  Transfers(Journal& journal, const Regions& regions, History& history)
      : journal_(journal), regions_(regions), history_(history) {}

  std::vector<HostWatch::Range> host_ranges(const device::Work& work) const;
  void perform(const device::Work& work, const OperationRef& operation);
  // The call in progress has been refused for its pointers.
  void explain_refusal(const device::Work& work);
  void report_freed(const Region& region, const std::string& use, const Stack* stack);

 private:
  void carry_definedness(const device::Copy& copy, const Operation& operation);

  Journal& journal_;
  const Regions& regions_;
  History& history_;
};

}  // namespace softwarp::check
