#include "compiler/passes/ast/functions.h"

#include <clang/AST/ASTLambda.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Sema/Sema.h>

#include <optional>

namespace softwarp::compiler {
namespace {

using namespace clang;

// The execution spaces that a declaration spells out, as a set.
enum Spaces : unsigned { kNone = 0, kHost = 1, kDevice = 2, kGlobal = 4 };

// As include/attributes.h reads them.
enum ClosureKind : unsigned { kDeviceLambda = 1, kHostDeviceLambda = 2, kKeepsReturnType = 4 };

template <class Attribute>
bool spells(const Decl& declaration) {
  return llvm::any_of(declaration.specific_attrs<Attribute>(),
                      [](const Attr* attribute) { return !attribute->isImplicit(); });
}

unsigned spaces_of(const FunctionDecl& function) {
  return (spells<CUDAHostAttr>(function) ? kHost : kNone) |
         (spells<CUDADeviceAttr>(function) ? kDevice : kNone) |
         (spells<CUDAGlobalAttr>(function) ? kGlobal : kNone);
}

void add_spaces(FunctionDecl& function, unsigned spaces) {
  ASTContext& context = function.getASTContext();
  const SourceLocation place = function.getLocation();
  const unsigned missing = spaces & ~spaces_of(function);
  if ((missing & kHost) != 0) function.addAttr(CUDAHostAttr::Create(context, place));
  if ((missing & kDevice) != 0) function.addAttr(CUDADeviceAttr::Create(context, place));
  if ((missing & kGlobal) != 0) function.addAttr(CUDAGlobalAttr::Create(context, place));
}

DeclContext::lookup_result namesakes(FunctionDecl& function) {
  return function.getDeclContext()->getRedeclContext()->lookup(function.getDeclName());
}

bool has_same_signature(Sema& sema, FunctionDecl& function, FunctionDecl& other) {
  return !sema.IsOverload(&function, &other, /*UseMemberUsingDeclRules=*/false,
                          /*ConsiderCudaAttrs=*/false);
}

// Some pairs can only be meant as clang's overloads by execution space. The prelude is full of
// them.
bool are_overloads(FunctionDecl& later, FunctionDecl& earlier, bool is_definition) {
  const SourceManager& sources = later.getASTContext().getSourceManager();
  const unsigned before = spaces_of(earlier), now = spaces_of(later);
  if (earlier.isFromASTFile() || earlier.isImplicit()) return true;
  if (earlier.isDefined() && (is_definition || (now & ~before) != 0)) return true;
  if (before != kNone && now != kNone && (before & now) == 0) return true;
  if (later.isCXXClassMember()) return false;
  // The host's function may be defined in another file. Clang then takes both, and nothing is lost.
  if (before == kNone && now == kDevice) {
    return earlier.getFriendObjectKind() == Decl::FOK_None &&
           earlier.getMinRequiredArguments() == earlier.getNumParams();
  }
  return sources.isInSystemHeader(later.getLocation()) &&
         !sources.isInSystemHeader(earlier.getLocation());
}

bool follows_empty_template_header(const FunctionDecl& function) {
  const unsigned count = function.getNumTemplateParameterLists();
  return count != 0 && function.getTemplateParameterList(count - 1)->size() == 0 &&
         function.getDescribedFunctionTemplate() == nullptr;
}

// Clang has yet to choose the template, so all of that name must agree.
void take_spaces_of_template(FunctionDecl& specialization) {
  std::optional<unsigned> spaces;
  for (NamedDecl* found : namesakes(specialization)) {
    if (!isa<FunctionTemplateDecl>(found)) continue;
    const unsigned own = spaces_of(*found->getAsFunction());
    if (spaces.value_or(own) != own) return;
    spaces = own;
  }
  if (spaces && (spaces_of(specialization) & ~*spaces) == 0) add_spaces(specialization, *spaces);
}

unsigned closure_kind(QualType type) {
  const CXXRecordDecl* closure = type->getAsCXXRecordDecl();
  if (closure == nullptr || !closure->isLambda()) return 0;
  // A lambda is an extended one only in a function of the host's.
  const DeclContext* outer = closure->getDeclContext();
  while (isLambdaCallOperator(outer)) {
    if (spaces_of(*cast<FunctionDecl>(outer)) == kDevice) return 0;
    outer = outer->getParent()->getParent();
  }
  const auto* owner = dyn_cast<FunctionDecl>(outer);
  if (owner == nullptr || (spaces_of(*owner) != kNone && (spaces_of(*owner) & kHost) == 0))
    return 0;

  const CXXMethodDecl& call = *closure->getLambdaCallOperator();
  if (spaces_of(call) != kDevice)
    return spaces_of(call) == (kHost | kDevice) ? kHostDeviceLambda : 0;
  // A return type that is deduced, or that may name a parameter, is known only to the device.
  const QualType result = call.getDeclaredReturnType();
  const bool is_plain = result->getContainedAutoType() == nullptr &&
                        result->getAs<DecltypeType>() == nullptr && !result->isDependentType();
  return kDeviceLambda | (is_plain ? kKeepsReturnType : 0U);
}

}  // namespace

void merge_execution_spaces(Sema& sema, FunctionDecl& function, bool is_definition) {
  if (function.isInvalidDecl() || function.getLexicalDeclContext()->isRecord()) return;
  FunctionDecl* earlier = nullptr;
  for (NamedDecl* found : namesakes(function)) {
    FunctionDecl* other = found->getAsFunction();
    if (other == nullptr || other->isInvalidDecl() || !has_same_signature(sema, function, *other))
      continue;
    if (spaces_of(*other) == spaces_of(function)) return;
    if (!are_overloads(function, *other, is_definition)) earlier = other;
  }
  if (earlier != nullptr) {
    const unsigned spaces = spaces_of(*earlier) | spaces_of(function);
    add_spaces(function, spaces);
    for (FunctionDecl* declaration : earlier->redecls()) add_spaces(*declaration, spaces);
  } else if (follows_empty_template_header(function)) {
    take_spaces_of_template(function);
  }
}

void ignore_space_of_defaulted(FunctionDecl& function) {
  if (function.isOutOfLine() || function.isVirtualAsWritten() ||
      spaces_of(function) == (kHost | kDevice))
    return;
  function.dropAttrs<CUDAHostAttr, CUDADeviceAttr>();
}

void drop_undefined_device_twins(Sema& sema) {
  TranslationUnitDecl& unit = *sema.getASTContext().getTranslationUnitDecl();
  SmallVector<FunctionTemplateDecl*> twins;
  for (Decl* declaration : unit.decls()) {
    auto* twin = dyn_cast<FunctionTemplateDecl>(declaration);
    if (twin == nullptr) continue;
    FunctionDecl& function = *twin->getTemplatedDecl();
    if (spaces_of(function) != kDevice || function.isDefined()) continue;
    const auto is_of_host = [&](NamedDecl* found) {
      FunctionDecl* other = found->getAsFunction();
      return other != nullptr && spaces_of(*other) == kHost &&
             has_same_signature(sema, function, *other);
    };
    if (llvm::any_of(namesakes(function), is_of_host)) twins.push_back(twin);
  }
  for (FunctionTemplateDecl* twin : twins) {
    unit.removeDecl(twin);
    sema.IdResolver.RemoveDecl(twin);
  }
}

void skip_device_body(FunctionDecl& instance) {
  FunctionDecl* pattern = instance.getTemplateInstantiationPattern();
  // The host needs the bodies that decide a constant or a type.
  if (spaces_of(instance) == kDevice && pattern != nullptr &&
      pattern->doesThisDeclarationHaveABody() && !pattern->isDefaulted() &&
      !pattern->isConstexpr() && pattern->getReturnType()->getContainedDeducedType() == nullptr &&
      !isLambdaCallOperator(pattern)) {
    pattern->setHasSkippedBody();
  }
}

void answer_closure_query(Sema& sema, FunctionDecl& instance) {
  const TemplateArgumentList* arguments = instance.getTemplateSpecializationArgs();
  if (arguments == nullptr || instance.getIdentifier() == nullptr ||
      instance.getName() != "__softwarp_closure_kind") {
    return;
  }
  const SourceLocation place = instance.getLocation();
  ASTContext& context = instance.getASTContext();
  Expr* kind = sema.ActOnIntegerConstant(place, closure_kind(arguments->get(0).getAsType())).get();
  Stmt* answer = ReturnStmt::Create(context, place, kind, nullptr);
  instance.setBody(CompoundStmt::Create(context, answer, {}, place, place));
}

}  // namespace softwarp::compiler
