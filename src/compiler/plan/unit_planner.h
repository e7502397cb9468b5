// Plans the steps from one source file to its PTX, cubins and fatbin, and on to an object file.
#pragma once

#include <string>

#include "compiler/plan/commands.h"
#include "compiler/plan/plan.h"

namespace softwarp::compiler {

// The rule for make that -M and its kin ask for.
struct RuleRequest {
  std::string target;  // as make reads it
  std::string file;    // "-" for standard output
};

class UnitPlanner {
 public:
  // The names of the intermediate files start with `stem`.
  UnitPlanner(const Build& build, Plan& plan, std::string input, std::string stem,
              RuleRequest rule);

  void plan_rule();
  void plan_ptx(const std::string& output);
  void plan_lto_ir(const std::string& output);
  void plan_cubin(const std::string& output);
  void plan_fatbin(const std::string& output);
  void plan_object(const std::string& output);

 private:
  [[nodiscard]] Words partial_rule_flags();
  void add_rule();
  void add_fatbin(const std::string& output);
  void add_pass(ClangPass pass, const std::string& output);
  [[nodiscard]] std::string file_for(arch::Target source, std::string_view ending) const;
  // `bitcode` may be empty.
  void add_virtual_stage(arch::Target source, const std::string& ptx,
                         const std::string& bitcode = {});
  [[nodiscard]] arch::Target only_source(std::string_view option) const;
  [[nodiscard]] std::string intermediate(std::string_view ending) const;
  void add_cubin(const Code& code, const std::string& output, bool keeps_ptx);

  const Build& build_;
  Plan& plan_;
  std::string input_, stem_;
  RuleRequest rule_;
  Words partial_rules_;  // the file of each pass
  // Each pass reads the whole file, so only one shows warnings.
  bool reports_ = true;
};

}  // namespace softwarp::compiler
