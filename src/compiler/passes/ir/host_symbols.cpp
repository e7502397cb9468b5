#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>

#include "compiler/passes/ir/calls.h"
#include "compiler/passes/ir/passes.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

// "_ZN1n16__device_stub__kEv" gives "_ZN1n1kEv". Other names stay as they are.
std::string without_stub_prefix(StringRef symbol) {
  constexpr StringLiteral kPrefix = "__device_stub__";
  if (symbol.consume_front(kPrefix) || !symbol.starts_with("_Z")) return symbol.str();
  const size_t at = symbol.find(kPrefix);
  if (at == StringRef::npos) return symbol.str();
  // The name before may end in digits, so the lengths are read from the start where that is easy.
  StringRef rest = symbol.ltrim("_ZNL"), before = rest;
  unsigned length = 0;
  while (!rest.consumeInteger(10, length) && !rest.starts_with(kPrefix))
    before = rest = rest.substr(length).ltrim('L');
  if (!rest.starts_with(kPrefix)) return symbol.str();
  return (symbol.drop_back(before.size()) + Twine(length - kPrefix.size()) +
          rest.drop_front(kPrefix.size()))
      .str();
}

// The host's symbols that a function such as __cudaRegisterVar is called with.
SmallVector<GlobalObject*> registered_by(Module& module, StringRef function) {
  SmallVector<GlobalObject*> symbols;
  for (CallBase* call : calls_of(module.getFunction(function))) {
    auto* symbol = dyn_cast<GlobalObject>(call->getArgOperand(1));
    if (symbol != nullptr && !symbol->isDeclaration()) symbols.push_back(symbol);
  }
  return symbols;
}

void internalize(GlobalObject& symbol) {
  symbol.setLinkage(GlobalValue::InternalLinkage);
  symbol.setComdat(nullptr);
}

// A change to a texture reference's fields counts from the next launch on, even after the binding.
void refresh_before_launches(Module& module, ArrayRef<GlobalObject*> textures) {
  Function* refresh = module.getFunction("__softwarp_refresh_texture");
  if (refresh == nullptr) return;
  for (CallBase* launch : calls_of(module.getFunction("__cudaPushCallConfiguration"))) {
    for (GlobalObject* texture : textures) IRBuilder<>(launch).CreateCall(refresh, {texture});
  }
}

}  // namespace

void name_stubs_as_kernels(Module& module) {
  for (Function& stub : module) {
    const std::string name = without_stub_prefix(stub.getName());
    if (name == stub.getName()) continue;
    if (stub.hasComdat()) stub.setComdat(module.getOrInsertComdat(name));
    stub.setName(name);
  }
}

void register_first(Module& module) {
  GlobalVariable* list = module.getNamedGlobal("llvm.global_ctors");
  if (list == nullptr) return;
  SmallVector<Constant*> entries;
  for (Value* operand : list->getInitializer()->operands()) {
    auto* entry = cast<ConstantStruct>(operand);
    Constant* priority = entry->getOperand(0);
    if (entry->getOperand(1)->getName() == "__cuda_module_ctor")
      priority = ConstantInt::get(priority->getType(), 65533);
    entries.push_back(ConstantStruct::get(entry->getType(), priority, entry->getOperand(1),
                                          entry->getOperand(2)));
  }
  list->setInitializer(ConstantArray::get(cast<ArrayType>(list->getValueType()), entries));
}

void register_references(Module& module, bool is_relocatable) {
  refresh_before_launches(module, registered_by(module, "__cudaRegisterTexture"));
  for (const char* function : {"__cudaRegisterTexture", "__cudaRegisterSurface"}) {
    // nvcc lets a header define a reference for each file that includes it.
    if (!is_relocatable) {
      for (GlobalObject* reference : registered_by(module, function)) internalize(*reference);
    }
    for (CallBase* call : calls_of(module.getFunction(function))) {
      IRBuilder<> builder(call);
      // The module, the host's symbol and two names; then: is extern, size, is constant, is global.
      SmallVector<Value*> arguments(call->arg_begin(), call->arg_begin() + 4);
      arguments.append({call->getArgOperand(call->arg_size() - 1), builder.getInt64(8),
                        builder.getInt32(0), builder.getInt32(0)});
      SmallVector<Type*> types;
      for (const Value* argument : arguments) types.push_back(argument->getType());
      builder.CreateCall(
          module.getOrInsertFunction("__cudaRegisterVar",
                                     FunctionType::get(builder.getVoidTy(), types, false)),
          arguments);
      call->eraseFromParent();
    }
  }
}

void internalize_template_stubs(Module& module) {
  // An explicit instantiation is weak_odr, and is there for other files to use.
  for (GlobalObject* stub : registered_by(module, "__cudaRegisterFunction")) {
    if (stub->hasLinkOnceODRLinkage()) internalize(*stub);
  }
}

void protect_device_entities(Module& module) {
  for (const char* function : {"__cudaRegisterFunction", "__cudaRegisterVar"}) {
    for (GlobalObject* symbol : registered_by(module, function)) {
      if (!symbol->hasLocalLinkage() && symbol->hasDefaultVisibility())
        symbol->setVisibility(GlobalValue::ProtectedVisibility);
    }
  }
}

}  // namespace softwarp::compiler
