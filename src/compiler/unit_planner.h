// Plans the steps from one source file to its PTX, cubins and fatbin, and on to an object file.
#pragma once

#include <memory>
#include <string>

#include "compiler/front_end.h"
#include "compiler/plan.h"

namespace softwarp::compiler {

class UnitPlanner {
 public:
  // The names of the intermediate files start with `stem`.
  UnitPlanner(const Build& build, Plan& plan, std::string input, std::string stem,
              Words dependency_flags);

  void plan_ptx(const std::string& output);
  void plan_cubin(const std::string& output);
  void plan_fatbin(const std::string& output);
  void plan_object(const std::string& output);

 private:
  void add_pass(ClangPass pass, const std::string& output);
  [[nodiscard]] std::string file_for(arch::Target source, std::string_view ending) const;
  void add_virtual_stage(arch::Target source, const std::string& ptx);
  void add_cubin(const Code& code, const std::string& output, bool keeps_ptx);

  const Build& build_;
  Plan& plan_;
  std::string input_, stem_;
  Words dependency_flags_;
  std::shared_ptr<FrontEnd> front_end_;
  // Each pass reads the whole file, so only one shows warnings and lists the headers.
  bool reports_ = true;
};

}  // namespace softwarp::compiler
