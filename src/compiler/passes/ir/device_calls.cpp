#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/passes/ir/calls.h"
#include "compiler/passes/ir/passes.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

AllocaInst* new_local(Function& function, Type* type, Align alignment) {
  return new AllocaInst(type, 0, nullptr, alignment, "", function.getEntryBlock().begin());
}

// `launch` is cudaLaunchDevice(kernel, buffer, grid, block, shared, stream), and `buffer` is
// cudaGetParameterBuffer(alignment, size). The newer pair hands out the buffer only with the shape,
// so the arguments are gathered on the stack.
void adapt_launch(CallBase& launch, CallBase& buffer, StringRef launcher) {
  Module& module = *launch.getModule();
  IRBuilder<> builder(&launch);
  Type* pointer = builder.getPtrTy();
  const uint64_t size = cast<ConstantInt>(buffer.getArgOperand(1))->getZExtValue();
  AllocaInst* arguments =
      new_local(*launch.getFunction(), ArrayType::get(builder.getInt8Ty(), size), Align(64));
  buffer.replaceAllUsesWith(arguments);
  buffer.eraseFromParent();

  Value* kernel = launch.getArgOperand(0);
  // Clang declares a kernel of another file as a plain function, which nvlink refuses.
  if (auto* declared = dyn_cast<Function>(kernel))
    declared->setCallingConv(CallingConv::PTX_Kernel);
  const AttributeSet by_value = launch.getParamAttributes(2);
  const auto attributes = AttributeList::get(module.getContext(), {}, {}, {{}, by_value, by_value});
  CallInst* real_buffer = builder.CreateCall(
      module.getOrInsertFunction("__cudaCDP2GetParameterBufferV2", attributes, pointer, pointer,
                                 pointer, pointer, builder.getInt32Ty()),
      {kernel, launch.getArgOperand(2), launch.getArgOperand(3), launch.getArgOperand(4)});
  real_buffer->setAttributes(attributes);

  builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(builder.CreateIsNotNull(real_buffer), &launch, false));
  builder.CreateMemCpy(real_buffer, Align(16), arguments, Align(16), size);
  builder.CreateCall(module.getOrInsertFunction(launcher, builder.getInt32Ty(), pointer, pointer),
                     {real_buffer, launch.getArgOperand(5)});
  launch.replaceAllUsesWith(Constant::getNullValue(launch.getType()));
  launch.eraseFromParent();
}

// The C function that an intrinsic stands for, if the PTX writer has no exact code for it.
StringRef math_name(Intrinsic::ID id) {
  switch (id) {
    case Intrinsic::acos:
    case Intrinsic::asin:
    case Intrinsic::atan:
    case Intrinsic::atan2:
    case Intrinsic::cos:
    case Intrinsic::cosh:
    case Intrinsic::exp:
    case Intrinsic::exp10:
    case Intrinsic::exp2:
    case Intrinsic::llrint:
    case Intrinsic::llround:
    case Intrinsic::log:
    case Intrinsic::log10:
    case Intrinsic::log2:
    case Intrinsic::lrint:
    case Intrinsic::lround:
    case Intrinsic::modf:
    case Intrinsic::pow:
    case Intrinsic::powi:
    case Intrinsic::sin:
    case Intrinsic::sincos:
    case Intrinsic::sinh:
    case Intrinsic::tan:
    case Intrinsic::tanh:
      return Intrinsic::getBaseName(id).rsplit('.').second;
    default:
      return "";
  }
}

// The name in libdevice of what an instruction computes, less "__nv_". It may have no such
// function.
std::string math_name(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const Function* callee = call == nullptr ? nullptr : call->getCalledFunction();
  std::string name;
  if (callee != nullptr && callee->isDeclaration() && !callee->isIntrinsic()) {
    const auto is_real = [](const Type* type) { return type->isFloatingPointTy(); };
    if (any_of(callee->getFunctionType()->subtypes(), is_real)) name = callee->getName();
  } else {
    if (instruction.getOpcode() == Instruction::FRem) name = "fmod";
    if (callee != nullptr) name = math_name(callee->getIntrinsicID());
    if (name.empty()) return name;
    const Type* type = instruction.getOperand(0)->getType();
    if (!type->isFloatTy() && !type->isDoubleTy()) return "";
    if (type->isFloatTy()) name += 'f';
  }
  // A long is as wide as a long long.
  return name.starts_with("lrint") || name.starts_with("lround") ? "l" + name : name;
}

// An intrinsic returns a pair where the C function writes through pointers.
void replace_by_call(Instruction& instruction, FunctionCallee function) {
  IRBuilder<> builder(&instruction);
  const auto* call = dyn_cast<CallInst>(&instruction);
  SmallVector<Value*> arguments(call != nullptr ? call->args() : instruction.operands());
  const size_t inputs = arguments.size();
  Type* real = arguments.front()->getType();
  while (arguments.size() < function.getFunctionType()->getNumParams())
    arguments.push_back(new_local(*instruction.getFunction(), real, Align(8)));
  Value* result = builder.CreateCall(function, arguments);
  if (arguments.size() != inputs) {
    Value* first = result->getType()->isVoidTy() ? builder.CreateLoad(real, arguments[1]) : result;
    result = builder.CreateInsertValue(PoisonValue::get(instruction.getType()), first, 0);
    result = builder.CreateInsertValue(result, builder.CreateLoad(real, arguments.back()), 1);
  }
  instruction.replaceAllUsesWith(result);
  instruction.eraseFromParent();
}

bool takes_operands(const Function& function, const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call == nullptr || call->getIntrinsicID() != Intrinsic::not_intrinsic ||
         call->getFunctionType() == function.getFunctionType();
}

// The text at a constant address. The initialiser counts though the host could overwrite it.
std::optional<StringRef> string_at(Value* address, const DataLayout& layout) {
  APInt offset(layout.getIndexTypeSizeInBits(address->getType()), 0);
  auto* array =
      dyn_cast<GlobalVariable>(address->stripAndAccumulateConstantOffsets(layout, offset, true));
  if (array == nullptr || !array->hasInitializer()) return std::nullopt;
  if (array->getInitializer()->isNullValue()) return "";
  const auto* text = dyn_cast<ConstantDataArray>(array->getInitializer());
  if (text == nullptr || !text->isString()) return std::nullopt;
  return text->getAsString().substr(offset.getZExtValue()).split('\0').first;
}

// In the text of the IR, an operand is $N or ${N:modifier}, and "$$" is a dollar sign.
std::string with_operand(StringRef text, unsigned number, StringRef replacement) {
  std::string result;
  while (!text.empty()) {
    StringRef rest = text;
    unsigned found = 0;
    if (rest.consume_front("$") && !rest.consumeInteger(10, found) && found == number) {
      for (const char c : replacement) result.append(c == '$' ? 2 : 1, c);
      text = rest;
    } else {
      const size_t length = text.starts_with("$$") ? 2 : 1;
      result += text.take_front(length);
      text = text.drop_front(length);
    }
  }
  return result;
}

// The pass over the tokens has made "X" of "C", which clang does not know. nvcc has no "X".
void inline_strings(CallInst& call) {
  const auto& assembly = *cast<InlineAsm>(call.getCalledOperand());
  std::string text = assembly.getAsmString().str();
  SmallVector<StringRef> codes;
  assembly.getConstraintString().split(codes, ',');
  if (!is_contained(codes, "X")) return;

  IRBuilder<> builder(&call);
  SmallVector<Value*> arguments(call.args());
  unsigned argument = 0;
  for (const auto& [number, constraint] : enumerate(assembly.ParseConstraints())) {
    if (codes[number] == "X") {
      const auto string = string_at(arguments[argument], call.getDataLayout());
      if (!string) {
        return call.getContext().diagnose(DiagnosticInfoInlineAsm(
            call, "a \"C\" operand must be a constant array of char with static storage"));
      }
      text = with_operand(text, number, *string);
      // The other operands keep their numbers.
      codes[number] = "n";
      arguments[argument] = builder.getInt32(0);
    }
    if (constraint.hasArg()) ++argument;
  }
  SmallVector<Type*> types;
  for (const Value* value : arguments) types.push_back(value->getType());
  CallInst* adapted =
      builder.CreateCall(InlineAsm::get(FunctionType::get(call.getType(), types, false), text,
                                        join(codes, ","), assembly.hasSideEffects()),
                         arguments);
  for (const Attribute attribute : call.getAttributes().getFnAttrs()) adapted->addFnAttr(attribute);
  adapted->copyMetadata(call);
  call.replaceAllUsesWith(adapted);
  call.eraseFromParent();
}

}  // namespace

void adapt_device_launches(Module& module) {
  // These are the toolkit's inline functions.
  const bool is_per_thread = module.getFunction("__cudaCDP2LaunchDevice_ptsz") != nullptr;
  for (CallBase* buffer : calls_of(module.getFunction("_ZL22cudaGetParameterBuffermm"))) {
    // The program's own call goes through a variable.
    const auto launch = find_if(buffer->users(), [&](const User* user) {
      const auto* call = dyn_cast<CallBase>(user);
      return call != nullptr && call->arg_size() == 6 && call->getArgOperand(1) == buffer &&
             call->isByValArgument(2) && isa<ConstantInt>(buffer->getArgOperand(1));
    });
    if (launch == buffer->user_end()) continue;
    adapt_launch(*cast<CallBase>(*launch), *buffer,
                 is_per_thread ? "__cudaCDP2LaunchDeviceV2_ptsz" : "__cudaCDP2LaunchDeviceV2");
  }
}

void call_libdevice(Module& module, const std::string& libdevice_file) {
  SmallVector<std::pair<Instruction*, std::string>> wanted;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      if (const std::string name = math_name(instruction); !name.empty())
        wanted.emplace_back(&instruction, "__nv_" + name);
    }
  }
  if (wanted.empty()) return;
  SMDiagnostic error;
  std::unique_ptr<Module> library = getLazyIRFileModule(libdevice_file, error, module.getContext());
  if (!library) return module.getContext().emitError(libdevice_file + ": " + error.getMessage());
  for (const auto& [instruction, name] : wanted) {
    const Function* function = library->getFunction(name);
    if (function == nullptr || !takes_operands(*function, *instruction)) continue;
    replace_by_call(*instruction, module.getOrInsertFunction(name, function->getFunctionType()));
  }
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded,
                      [](Module& linked, const StringSet<>& added) {
                        for (const StringRef name : added.keys())
                          linked.getNamedValue(name)->setLinkage(GlobalValue::InternalLinkage);
                      });
}

void inline_string_operands(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call != nullptr && call->isInlineAsm()) inline_strings(*call);
    }
  }
}

}  // namespace softwarp::compiler
