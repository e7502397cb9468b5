#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/passes/ir/calls.h"
#include "compiler/passes/ir/passes.h"
#include "compiler/passes/marks.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

constexpr unsigned kSharedSpace = 3;
constexpr const char* kNvvmAnnotations = "nvvm.annotations";

// Null for a null pointer.
Constant* pointee(Value* pointer) {
  auto* variable = dyn_cast<GlobalVariable>(pointer->stripPointerCasts());
  return variable == nullptr ? nullptr : variable->getInitializer();
}

// The arguments of an annotation, as in "2,1".
std::string integers_of(const Constant& arguments) {
  SmallVector<std::string> numbers;
  while (const auto* number =
             dyn_cast_if_present<ConstantInt>(arguments.getAggregateElement(numbers.size()))) {
    numbers.push_back(std::to_string(number->getZExtValue()));
  }
  return join(numbers, ",");
}

}  // namespace

void apply_annotations(Module& module) {
  GlobalVariable* table = module.getNamedGlobal("llvm.global.annotations");
  if (table == nullptr) return;
  // An entry holds the symbol, the annotation's text, the file, the line, and any arguments.
  for (Value* operand : table->getInitializer()->operands()) {
    const auto& entry = *cast<ConstantStruct>(operand);
    Value* symbol = entry.getOperand(0)->stripPointerCasts();
    const auto* text = dyn_cast<ConstantDataArray>(pointee(entry.getOperand(1)));
    const StringRef name = text == nullptr ? "" : text->getAsCString();
    if (name == kDisguisedShared) {
      module.getContext().emitError("the __shared__ variable " + demangle(symbol->getName()) +
                                    " cannot be declared there; move it into a named function");
    }
    auto* kernel = dyn_cast<Function>(symbol);
    if (kernel == nullptr || !name.starts_with("nvvm.")) continue;
    const Constant* arguments = pointee(entry.getOperand(4));
    // A cluster of no stated size has the size 0.
    const StringRef absent = name == "nvvm.cluster_dim" ? "0" : "";
    kernel->addFnAttr(name, arguments == nullptr ? absent.str() : integers_of(*arguments));
  }
  table->eraseFromParent();
}

void drop_host_references(Module& module) {
  GlobalVariable* list = module.getNamedGlobal("__clang_gpu_used_external");
  if (list == nullptr) return;
  removeFromUsedLists(module, [&](const Constant* used) { return used == list; });
  list->removeDeadConstantUsers();
  list->eraseFromParent();
}

void merge_renamed_statics(Module& module) {
  SmallVector<std::pair<GlobalVariable*, GlobalVariable*>> pairs;
  for (GlobalVariable& renamed : module.globals()) {
    GlobalVariable* stale = module.getNamedGlobal(renamed.getName().rsplit("__static__").first);
    if (stale != nullptr && stale != &renamed) pairs.emplace_back(stale, &renamed);
  }
  for (const auto& [stale, renamed] : pairs) {
    stale->replaceAllUsesWith(renamed);
    stale->eraseFromParent();
  }
}

void mark_managed_variables(Module& module) {
  LLVMContext& context = module.getContext();
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getSection() != kManagedSection) continue;
    variable.setSection("");
    module.getOrInsertNamedMetadata(kNvvmAnnotations)
        ->addOperand(MDNode::get(
            context, {ValueAsMetadata::get(&variable), MDString::get(context, "managed"),
                      ValueAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), 1))}));
  }
}

void hold_objects_in_references(Module& module) {
  NamedMDNode* annotations = module.getNamedMetadata(kNvvmAnnotations);
  if (annotations == nullptr) return;
  const SmallVector<MDNode*> entries(annotations->operands());
  annotations->clearOperands();
  for (MDNode* entry : entries) {
    if (!entry->getOperand(1).equalsStr("texture") && !entry->getOperand(1).equalsStr("surface")) {
      annotations->addOperand(entry);
      continue;
    }
    auto* variable = mdconst::dyn_extract_or_null<GlobalVariable>(entry->getOperand(0));
    if (variable == nullptr || variable->isDeclaration()) continue;
    variable->setInitializer(Constant::getNullValue(variable->getValueType()));
    variable->setExternallyInitialized(true);
    variable->setConstant(false);
    appendToCompilerUsed(module, {variable});
  }
  // Clang copies a reference by asking for its handle.
  for (CallBase* call : calls_of(module.getFunction("llvm.nvvm.texsurf.handle.internal.p1"))) {
    call->replaceAllUsesWith(IRBuilder<>(call).CreateLoad(call->getType(), call->getArgOperand(0)));
    call->eraseFromParent();
  }
}

void align_dynamic_shared(Module& module) {
  for (GlobalVariable& variable : module.globals()) {
    const auto* array = dyn_cast<ArrayType>(variable.getValueType());
    if (variable.getAddressSpace() == kSharedSpace && array != nullptr &&
        array->getNumElements() == 0) {
      variable.setAlignment(std::max(variable.getAlign().valueOrOne(), Align(16)));
    }
  }
}

void define_missing_virtuals(Module& module) {
  for (const char* name : {"__cxa_pure_virtual", "__cxa_deleted_virtual"}) {
    Function* function = module.getFunction(name);
    if (function == nullptr || !function->isDeclaration()) continue;
    function->setLinkage(GlobalValue::InternalLinkage);
    IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", function));
    builder.CreateIntrinsic(Intrinsic::trap, {});
    builder.CreateUnreachable();
  }
}

void internalize_functions(Module& module) {
  for (Function& function : module) {
    if (function.isDeclaration() || function.getCallingConv() == CallingConv::PTX_Kernel) continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.setComdat(nullptr);
  }
}

}  // namespace softwarp::compiler
