#include "compiler/helper/front_end.h"

#include <clang/AST/Attr.h>
#include <clang/Basic/ParsedAttrInfo.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Parse/Parser.h>
#include <clang/Sema/EnterExpressionEvaluationContext.h>
#include <clang/Sema/SemaCUDA.h>
#include <clang/Sema/TemplateInstCallback.h>

#include "compiler/helper/back_end.h"
#include "compiler/passes/ast/functions.h"
#include "compiler/passes/ast/shared_variables.h"
#include "compiler/passes/tokens/tokens.h"

namespace softwarp::compiler {
namespace {

using namespace clang;

// Clang has no callback for a declaration that it has read but not yet checked. It does apply the
// attributes of "#pragma clang attribute" at that point, so this one is applied to all of them.
struct DeclarationHook final : ParsedAttrInfo {
  static constexpr Spelling kSpelling{AttributeCommonInfo::AS_GNU, "softwarp_declared"};
  static inline std::function<void(Decl&)> callback;

  DeclarationHook() { Spellings = kSpelling; }

  AttrHandling handleDeclAttribute(Sema&, Decl* declaration, const ParsedAttr&) const override {
    callback(*declaration);
    return AttributeApplied;
  }

  static void push(Sema& sema, AttributePool& pool) {
    IdentifierInfo* name = sema.getPreprocessor().getIdentifierInfo(kSpelling.NormalizedFullName);
    ParsedAttr* attribute = pool.create(name, {}, {}, nullptr, 0, ParsedAttr::Form::GNU());
    attribute->setIsPragmaClangAttribute();
    sema.PragmaAttributeStack.push_back(
        {.Namespace = name,
         .Entries = {{.Attribute = attribute,
                      .MatchRules = {attr::SubjectMatchRule_function,
                                     attr::SubjectMatchRule_variable_not_is_parameter}}}});
  }

  static void pop(Sema& sema) {
    sema.PragmaAttributeStack.erase(sema.PragmaAttributeStack.begin());
  }
};

const ParsedAttrInfoRegistry::Add<DeclarationHook> kHookEntry("softwarp_declared", "");

struct InstantiationHook final : TemplateInstantiationCallback {
  SharedVariables& shared;

  explicit InstantiationHook(SharedVariables& variables) : shared(variables) {}
  void initialize(const Sema&) override {}
  void finalize(const Sema&) override {}

  void atTemplateBegin(const Sema& sema, const Sema::CodeSynthesisContext& context) override {
    if (context.Kind != Sema::CodeSynthesisContext::TemplateInstantiation) return;
    shared.begin_instantiation(context.Entity);
    auto* function = dyn_cast_if_present<FunctionDecl>(context.Entity);
    if (function != nullptr && !sema.getLangOpts().CUDAIsDevice) skip_device_body(*function);
  }

  void atTemplateEnd(const Sema&, const Sema::CodeSynthesisContext& context) override {
    if (context.Kind == Sema::CodeSynthesisContext::TemplateInstantiation)
      shared.end_instantiation();
  }
};

// Sees each instantiated function before the code generator does.
struct InstanceConsumer final : ASTConsumer {
  std::function<void(FunctionDecl&)> callback;

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl* declaration : group) {
      auto* function = dyn_cast<FunctionDecl>(declaration);
      if (function != nullptr && function->isTemplateInstantiation()) callback(*function);
    }
    return true;
  }
};

template <unsigned kLength>
void report(DiagnosticsEngine& diagnostics, Severity severity, SourceLocation place,
            const char (&text)[kLength]) {
  if (severity == Severity::ignore || diagnostics.getSourceManager().isInSystemHeader(place))
    return;
  const auto level =
      severity == Severity::error ? DiagnosticsEngine::Error : DiagnosticsEngine::Warning;
  diagnostics.Report(place, diagnostics.getCustomDiagID(level, text));
}

// Does the work of clang::ParseAST, but reads all the tokens first, so that passes can change them.
class DialectParser {
 public:
  DialectParser(CompilerInstance& compiler, const Settings& settings)
      : settings_(settings),
        preprocessor_(compiler.getPreprocessor()),
        sema_(compiler.getSema()),
        parser_(preprocessor_, sema_, /*SkipFunctionBodies=*/false),
        shared_(sema_),
        has_device_variables_(sema_.getLangOpts().CUDAIsDevice &&
                              compiler.getCodeGenOpts().hasReducedDebugInfo()) {}

  void parse(InstanceConsumer& instances) {
    preprocessor_.EnterMainSourceFile();
    if (ExternalASTSource* prelude = sema_.getASTContext().getExternalSource())
      prelude->StartTranslationUnit(&sema_.getASTConsumer());
    // The parser opens the file's scope, which the prelude's names enter as they are read, and
    // takes a first token.
    const Token first = mark_token(tok::semi, {});
    preprocessor_.EnterTokenStream(first, /*DisableMacroExpansion=*/true, /*IsReinject=*/true);
    parser_.Initialize();
    read_tokens();
    adapt_tokens();
    preprocessor_.EnterTokenStream(tokens_, /*DisableMacroExpansion=*/true, /*IsReinject=*/false);
    parser_.ConsumeToken();

    DeclarationHook::callback = [this](Decl& declaration) { adapt_declaration(declaration); };
    instances.callback = [this](FunctionDecl& instance) { adapt_instance(instance); };
    sema_.TemplateInstCallbacks.push_back(std::make_unique<InstantiationHook>(shared_));
    parse_declarations();
    for (const FunctionDecl* kernel : kernels_) {
      if (kernel->hasAttr<CUDALaunchBoundsAttr>()) continue;
      report(sema_.getDiagnostics(), settings_.missing_launch_bounds, kernel->getLocation(),
             "this kernel has no __launch_bounds__");
    }
    sema_.getASTConsumer().HandleTranslationUnit(sema_.getASTContext());
    sema_.TemplateInstCallbacks.clear();
  }

 private:
  // "#pragma clang force_cuda_host_device" acts as it is read, so its effect is taken back here and
  // repeated when the parser reaches the next token.
  void read_tokens() {
    std::vector<std::pair<SourceLocation, unsigned>> changes;
    unsigned depth = 0;
    do {
      tokens_.push_back(next_token(preprocessor_));
      if (const unsigned now = set_forced_depth(depth); now != depth) {
        set_forced_depth(depth = now);
        changes.emplace_back(tokens_.back().getLocation(), depth);
      }
    } while (tokens_.back().isNot(tok::eof));
    set_forced_depth(0);
    preprocessor_.setTokenWatcher([this, changes, next = size_t{0}](const Token& token) mutable {
      if (next < changes.size() && token.getLocation() == changes[next].first)
        set_forced_depth(changes[next++].second);
    });
  }

  // Returns the depth before.
  unsigned set_forced_depth(unsigned depth) {
    unsigned before = 0;
    while (sema_.CUDA().PopForceHostDevice()) ++before;
    while (depth-- != 0) sema_.CUDA().PushForceHostDevice();
    return before;
  }

  void adapt_tokens() {
    drop_stray_unroll_pragmas(tokens_);
    join_launch_brackets(tokens_);
    if (!sema_.getLangOpts().GPURelocatableDeviceCode)
      define_sized_extern_shared(tokens_, preprocessor_);
    add_template_keywords(tokens_, preprocessor_);
    adapt_asm_statements(tokens_, preprocessor_);
    reveal_references(tokens_, preprocessor_);
    for (const SourceLocation place : launches_without_stream(tokens_)) {
      report(sema_.getDiagnostics(), settings_.default_stream_launch, place,
             "this launch names no stream");
    }
  }

  void parse_declarations() {
    const EnterExpressionEvaluationContext evaluated(
        sema_, Sema::ExpressionEvaluationContext::PotentiallyEvaluated);
    AttributePool pool(parser_.getAttrFactory());
    DeclarationHook::push(sema_, pool);
    sema_.ActOnStartOfTranslationUnit();
    auto state = Sema::ModuleImportState::NotACXX20Module;
    for (bool is_at_end = false; !is_at_end;) {
      if (parser_.getCurToken().is(tok::eof)) DeclarationHook::pop(sema_);
      Parser::DeclGroupPtrTy group;
      is_at_end = parser_.ParseTopLevelDecl(group, state);
      shared_.restore_parsed();
      if (!group) continue;
      sema_.getASTConsumer().HandleTopLevelDecl(group.get());
      for (Decl* declaration : group.get()) describe_extern_shared(*declaration);
    }
    for (Decl* weak : sema_.WeakTopLevelDecls())
      sema_.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(weak));
  }

  void adapt_declaration(Decl& declaration) {
    if (auto* variable = dyn_cast<VarDecl>(&declaration)) return shared_.disguise(*variable);
    auto& function = cast<FunctionDecl>(declaration);
    const bool is_definition =
        parser_.getCurToken().isOneOf(tok::l_brace, tok::colon, tok::kw_try, tok::equal);
    if (parser_.getCurToken().is(tok::equal) && parser_.NextToken().is(tok::kw_default))
      ignore_space_of_defaulted(function);
    merge_execution_spaces(sema_, function, is_definition);
    if (is_definition && function.hasAttr<CUDAGlobalAttr>()) kernels_.push_back(&function);
  }

  void adapt_instance(FunctionDecl& instance) {
    shared_.restore_within(instance);
    answer_closure_query(sema_, instance);
    describe_extern_shared(instance);
  }

  // Clang gives a variable debug information only where it is defined, and these are nowhere.
  void describe_extern_shared(Decl& declaration) {
    if (!has_device_variables_) return;
    auto* variable = dyn_cast<VarDecl>(&declaration);
    if (variable != nullptr && variable->hasExternalStorage() &&
        variable->hasAttr<CUDASharedAttr>() && !variable->isTemplated() &&
        !variable->isInvalidDecl() && !sema_.getDiagnostics().hasErrorOccurred() &&
        described_.insert(variable->getQualifiedNameAsString()).second)
      sema_.getASTConsumer().CompleteExternalDeclaration(variable);
    auto* context = dyn_cast<DeclContext>(&declaration);
    if (context == nullptr || context->isDependentContext()) return;
    for (Decl* inner : context->decls()) describe_extern_shared(*inner);
  }

  const Settings& settings_;
  Preprocessor& preprocessor_;
  Sema& sema_;
  Tokens tokens_;
  Parser parser_;
  SharedVariables shared_;
  std::vector<const FunctionDecl*> kernels_;
  const bool has_device_variables_;  // in its debug information
  llvm::StringSet<> described_;
};

// `Base` is the action that clang would run.
template <class Base>
class DialectAction : public Base {
 public:
  explicit DialectAction(const Settings& settings) : settings_(settings) {}

 protected:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef file) override {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.emplace_back(instances_ = new InstanceConsumer);
    if (!consumers.emplace_back(Base::CreateASTConsumer(compiler, file))) return nullptr;
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }

  void ExecuteAction() override {
    CompilerInstance& compiler = this->getCompilerInstance();
    compiler.createSema(this->getTranslationUnitKind(), nullptr);
    DialectParser(compiler, settings_).parse(*instances_);
  }

  const Settings& settings_;

 private:
  InstanceConsumer* instances_ = nullptr;
};

class DeviceAction final : public DialectAction<EmitLLVMOnlyAction> {
  using DialectAction::DialectAction;

  void ExecuteAction() override {
    DialectAction::ExecuteAction();
    CompilerInstance& compiler = getCompilerInstance();
    DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
    if (diagnostics.hasErrorOccurred()) return;
    const auto& libraries = compiler.getCodeGenOpts().LinkBitcodeFiles;
    compile_device_module(*getCodeGenerator()->GetModule(), settings_,
                          {.is_relocatable = compiler.getLangOpts().GPURelocatableDeviceCode != 0,
                           .libdevice = libraries.empty() ? "" : libraries.front().Filename,
                           .ptx_file = compiler.getFrontendOpts().OutputFile},
                          [&](uint64_t cookie, const std::string& text) {
                            diagnostics.Report(
                                SourceLocation::getFromRawEncoding(cookie),
                                diagnostics.getCustomDiagID(DiagnosticsEngine::Error, "%0"))
                                << text;
                          });
  }
};

// The prelude is written for clang, and needs no dialect.
class PreludeAction final : public GeneratePCHAction {
  struct Pruner final : SemaConsumer {
    Sema* sema = nullptr;

    void InitializeSema(Sema& initialized) override { sema = &initialized; }
    void HandleTranslationUnit(ASTContext&) override { drop_undefined_device_twins(*sema); }
  };

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef file) override {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<Pruner>());
    if (!consumers.emplace_back(GeneratePCHAction::CreateASTConsumer(compiler, file)))
      return nullptr;
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }
};

std::unique_ptr<FrontendAction> action_for(CompilerInstance& compiler, const Settings& settings) {
  switch (compiler.getFrontendOpts().ProgramAction) {
    case frontend::PrintPreprocessedInput:
      return std::make_unique<PrintPreprocessedAction>();
    case frontend::RunPreprocessorOnly:
      return std::make_unique<PreprocessOnlyAction>();
    case frontend::GeneratePCH:
      return std::make_unique<PreludeAction>();
    default:
      break;
  }
  CodeGenOptions& options = compiler.getCodeGenOpts();
  options.ClearASTBeforeBackend = false;  // the parser outlives the back end
  if (compiler.getLangOpts().CUDAIsDevice) {
    options.DisableLLVMPasses = true;
    return std::make_unique<DeviceAction>(settings);
  }
  const bool is_relocatable = compiler.getLangOpts().GPURelocatableDeviceCode;
  options.PassBuilderCallbacks.emplace_back(
      [&settings, is_relocatable](llvm::PassBuilder& builder) {
        add_host_passes(builder, settings, is_relocatable);
      });
  return std::make_unique<DialectAction<EmitObjAction>>(settings);
}

}  // namespace

bool run_front_end(CompilerInstance& compiler, const Settings& settings) {
  return compiler.ExecuteAction(*action_for(compiler, settings));
}

}  // namespace softwarp::compiler
