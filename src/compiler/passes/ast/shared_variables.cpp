#include "compiler/passes/ast/shared_variables.h"

#include <clang/AST/Attr.h>
#include <clang/Sema/SemaCUDA.h>

#include "compiler/passes/marks.h"

namespace softwarp::compiler {
namespace {

using namespace clang;

bool is_disguise(const Attr* attribute) {
  const auto* annotation = dyn_cast<AnnotateAttr>(attribute);
  return annotation != nullptr && annotation->getAnnotation() == kDisguisedShared;
}

bool has_written_initializer(const VarDecl& variable) {
  if (!variable.hasInit()) return false;
  const auto* construction = dyn_cast<CXXConstructExpr>(variable.getInit()->IgnoreImplicit());
  return construction == nullptr || construction->getParenOrBraceRange().isValid() ||
         variable.getInitStyle() != VarDecl::CallInit;
}

}  // namespace

void SharedVariables::disguise(VarDecl& variable) {
  ASTContext& context = variable.getASTContext();
  const QualType element = context.getBaseElementType(variable.getType());
  const bool needs_disguise = variable.hasAttr<CUDASharedAttr>() &&
                              !variable.hasExternalStorage() &&
                              (variable.isLocalVarDecl() || !variable.isTemplated()) &&
                              (element->isDependentType() || element->isRecordType());
  allow_initializers(needs_disguise);
  if (!needs_disguise) return;
  variable.dropAttr<CUDASharedAttr>();
  if (variable.isLocalVarDecl()) variable.setStorageClass(SC_Static);
  variable.addAttr(CUDADeviceAttr::Create(context, variable.getLocation()));
  variable.addAttr(NoDestroyAttr::CreateImplicit(context));
  variable.addAttr(AnnotateAttr::CreateImplicit(context, kDisguisedShared, nullptr, 0));
  if (variable.isTemplated()) {
    has_templates_ = true;
  } else {
    parsed_.push_back(&variable);
  }
}

void SharedVariables::restore_parsed() {
  allow_initializers(false);
  for (VarDecl* variable : std::exchange(parsed_, {})) restore(*variable);
}

void SharedVariables::restore_within(DeclContext& instance) {
  if (!has_templates_ || instance.isDependentContext()) return;
  for (Decl* declaration : instance.decls()) {
    if (auto* variable = dyn_cast<VarDecl>(declaration)) restore(*variable);
    if (auto* inner = dyn_cast<DeclContext>(declaration)) restore_within(*inner);
  }
}

void SharedVariables::begin_instantiation(const Decl* entity) {
  outer_switches_.push_back(sema_.getLangOpts().GPUAllowDeviceInit);
  allow_initializers(has_templates_ && isa_and_present<FunctionDecl>(entity));
}

void SharedVariables::end_instantiation() {
  allow_initializers(outer_switches_.back());
  outer_switches_.pop_back();
}

void SharedVariables::restore(VarDecl& variable) {
  if (llvm::none_of(variable.attrs(), is_disguise)) return;
  llvm::erase_if(variable.getAttrs(), is_disguise);
  variable.addAttr(CUDASharedAttr::Create(variable.getASTContext(), variable.getLocation()));
  variable.dropAttr<CUDADeviceAttr>();
  if (has_written_initializer(variable)) sema_.CUDA().checkAllowedInitializer(&variable);
}

void SharedVariables::allow_initializers(bool allows) {
  // The compiler instance owns the options, and hands them out as constant.
  const_cast<LangOptions&>(sema_.getLangOpts()).GPUAllowDeviceInit = allows;
}

}  // namespace softwarp::compiler
