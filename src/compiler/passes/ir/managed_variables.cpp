// A __managed__ variable lives where the runtime puts it. Its host symbol becomes a pointer, which
// the runtime sets when it loads the module, and each use becomes a call of NAME.address().
//
// That address is no constant, so an initialiser that holds one is completed at run time: a
// global's at start-up, and the template that clang makes of a local's whenever it is used. Such a
// template so becomes one more symbol with an accessor.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/passes/ir/calls.h"
#include "compiler/passes/ir/passes.h"
#include "compiler/passes/marks.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

// After the module is registered, and before the file's other initialisers.
constexpr int kStartUpPriority = 65534;

class Redirection {
 public:
  explicit Redirection(Module& module)
      : module_(module), builder_(module.getContext()), pointer_(builder_.getPtrTy()) {}

  void run(ArrayRef<GlobalVariable*> managed) {
    handle_ = new GlobalVariable(module_, pointer_, false, GlobalValue::InternalLinkage,
                                 Constant::getNullValue(pointer_), "softwarp.module_handle");
    DenseMap<Value*, GlobalVariable*> slots;
    for (GlobalVariable* variable : managed) slots[variable] = add_slot_and_accessor(*variable);
    register_slots(slots);
    complete_initializers();
    for (const auto& [variable, accessor] : accessors_) redirect_uses(*variable, *accessor);
    for (GlobalVariable* variable : managed) {
      variable->replaceAllUsesWith(slots[variable]);  // in the lists that keep it alive
      variable->eraseFromParent();
    }
  }

 private:
  Function* new_function(Type* result, GlobalValue::LinkageTypes linkage, const Twine& name) {
    Function* function = Function::Create(FunctionType::get(result, false), linkage, name, module_);
    function->setDoesNotThrow();
    return function;
  }

  void begin(Function& function) {
    builder_.SetInsertPoint(BasicBlock::Create(module_.getContext(), "", &function));
  }

  GlobalVariable* add_slot_and_accessor(GlobalVariable& variable) {
    const auto linkage = variable.isDeclaration()     ? GlobalValue::ExternalLinkage
                         : variable.hasLocalLinkage() ? GlobalValue::InternalLinkage
                                                      : GlobalValue::WeakAnyLinkage;
    auto* slot = new GlobalVariable(module_, pointer_, false, linkage, nullptr);
    slot->takeName(&variable);
    slot->setVisibility(variable.getVisibility());
    Function* accessor = new_function(pointer_, linkage, slot->getName() + ".address");
    accessor->setVisibility(variable.getVisibility());
    accessors_[&variable] = accessor;
    if (variable.isDeclaration()) return slot;

    slot->setInitializer(Constant::getNullValue(pointer_));
    begin(*accessor);
    Value* is_missing = builder_.CreateIsNull(builder_.CreateLoad(pointer_, slot));
    LoadInst* address = builder_.CreateLoad(pointer_, slot);
    builder_.CreateRet(address);
    builder_.SetInsertPoint(SplitBlockAndInsertIfThen(is_missing, address, false));
    builder_.CreateCall(
        module_.getOrInsertFunction("__cudaInitModule", builder_.getInt8Ty(), pointer_),
        {builder_.CreateLoad(pointer_, handle_)});
    return slot;
  }

  // The two functions take the same arguments, of which the first is the module.
  void register_slots(const DenseMap<Value*, GlobalVariable*>& slots) {
    for (CallBase* call : calls_of(module_.getFunction("__cudaRegisterVar"))) {
      GlobalVariable* slot = slots.lookup(call->getArgOperand(1));
      if (slot == nullptr) continue;
      call->setArgOperand(1, slot);
      call->setCalledFunction(
          module_.getOrInsertFunction("__cudaRegisterManagedVar", call->getFunctionType()));
      IRBuilder<>(call).CreateStore(call->getArgOperand(0), handle_);
    }
  }

  // Adds `constant` and all that is made of it to holders_, up to the globals that they initialise.
  void find_holders(Constant* constant) {
    if (!holders_.insert(constant).second) return;
    for (User* user : constant->users()) {
      if (auto* global = dyn_cast<GlobalVariable>(user)) {
        const bool only_keeps_alive =
            global->getName().starts_with("llvm.") || global->getName().starts_with("__clang_");
        if (only_keeps_alive || accessors_.contains(global) || !incomplete_.insert(global))
          continue;
        if (global->hasPrivateLinkage()) find_holders(global);
      } else if (isa<ConstantExpr, ConstantAggregate>(user)) {
        find_holders(cast<Constant>(user));
      }
    }
  }

  // The constant without the addresses, which stores at the builder's place put back.
  Constant* without_addresses(Constant* constant, Constant* place) {
    if (!holders_.contains(constant)) return constant;
    Type* type = constant->getType();
    if (!isa<ConstantAggregate>(constant) || type->isVectorTy()) {
      builder_.CreateAlignedStore(constant, place, Align(1));
      return Constant::getNullValue(type);
    }
    SmallVector<Constant*> elements;
    for (const auto& [index, element] : enumerate(constant->operands())) {
      Value* inner = builder_.CreateConstInBoundsGEP2_32(type, place, 0, index);
      elements.push_back(without_addresses(cast<Constant>(element), cast<Constant>(inner)));
    }
    if (auto* array = dyn_cast<ArrayType>(type)) return ConstantArray::get(array, elements);
    return ConstantStruct::get(cast<StructType>(type), elements);
  }

  void complete_initializers() {
    for (const auto& [variable, accessor] : accessors_) find_holders(variable);
    for (GlobalVariable* global : incomplete_) {
      if (global->isThreadLocal()) {
        module_.getContext().emitError(demangle(global->getName()) +
                                       " cannot be initialised with the address of a __managed__ "
                                       "variable; assign it in a statement");
      } else if (global->hasPrivateLinkage()) {
        complete_on_use(*global);
      } else {
        complete_at_start_up(*global);
      }
    }
  }

  void complete_on_use(GlobalVariable& global) {
    auto* storage = new GlobalVariable(module_, global.getValueType(), false, global.getLinkage(),
                                       nullptr, global.getName() + ".storage");
    storage->setAlignment(global.getAlign());
    Function* accessor = accessors_[&global] =
        new_function(pointer_, GlobalValue::InternalLinkage, global.getName() + ".address");
    begin(*accessor);
    storage->setInitializer(without_addresses(global.getInitializer(), storage));
    builder_.CreateRet(storage);
    global.setInitializer(Constant::getNullValue(global.getValueType()));
  }

  void complete_at_start_up(GlobalVariable& global) {
    Function* function = new_function(builder_.getVoidTy(), GlobalValue::InternalLinkage,
                                      global.getName() + ".complete");
    begin(*function);
    global.setConstant(false);
    global.setInitializer(without_addresses(global.getInitializer(), &global));
    builder_.CreateRetVoid();
    appendToGlobalCtors(module_, function, kStartUpPriority);
  }

  static void redirect_uses(GlobalVariable& variable, Function& accessor) {
    convertUsersOfConstantsToInstructions({&variable});
    for (Use& use : make_early_inc_range(variable.uses())) {
      auto* user = dyn_cast<Instruction>(use.getUser());
      if (user == nullptr) continue;
      if (auto* phi = dyn_cast<PHINode>(user)) user = phi->getIncomingBlock(use)->getTerminator();
      use.set(IRBuilder<>(user).CreateCall(&accessor));
    }
  }

  Module& module_;
  IRBuilder<> builder_;
  Type* pointer_;
  GlobalVariable* handle_ = nullptr;
  MapVector<GlobalVariable*, Function*> accessors_;
  DenseSet<Constant*> holders_;  // the constants that hold such an address
  SetVector<GlobalVariable*> incomplete_;
};

}  // namespace

void redirect_managed_variables(Module& module) {
  SmallVector<GlobalVariable*> managed;
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getSection() == kManagedSection) managed.push_back(&variable);
  }
  if (!managed.empty()) Redirection(module).run(managed);
}

}  // namespace softwarp::compiler
