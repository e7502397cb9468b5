// nvcc gives a __shared__ variable raw storage, whatever its type: no constructor or destructor
// runs. Clang's code generator does the same, but its checks refuse such types. So a variable that
// may have one passes those checks as a __device__ variable, for which clang has a switch that
// allows initialisers, and is __shared__ again before its code is generated.
#pragma once

#include <vector>

namespace clang {
class Decl;
class DeclContext;
class Sema;
class VarDecl;
}  // namespace clang

namespace softwarp::compiler {

class SharedVariables {
 public:
  explicit SharedVariables(clang::Sema& sema) : sema_(sema) {}

  // Takes each variable that is parsed, before its initialiser.
  void disguise(clang::VarDecl& variable);
  // Restores those. A template's stay disguised, and so do its instances' at first.
  void restore_parsed();
  void restore_within(clang::DeclContext& instance);

  // The switch is on while a function is instantiated, but not for the classes and variables that
  // this in turn instantiates.
  void begin_instantiation(const clang::Decl* entity);
  void end_instantiation();

 private:
  void restore(clang::VarDecl& variable);
  void allow_initializers(bool allows);

  clang::Sema& sema_;
  std::vector<clang::VarDecl*> parsed_;
  std::vector<bool> outer_switches_;
  bool has_templates_ = false;  // with a disguised variable
};

}  // namespace softwarp::compiler
