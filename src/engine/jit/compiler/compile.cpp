#include <fstream>
#include <utility>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/compiler/emitter.h"
#include "engine/jit/lower/passes.h"
#include "ir/text/text.h"

namespace softwarp::engine::jit {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
// Of the lower form's instructions.
constexpr size_t kLargeKernel = 1200;

// The entry, or else one of the functions behind it.
llvm::Function& declare(llvm::Module& module, bool is_entry) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* word = llvm::Type::getInt32Ty(context);
  std::vector<llvm::Type*> parameters{llvm::PointerType::getUnqual(context), word, word};
  if (!is_entry) parameters.push_back(llvm::Type::getInt1Ty(context));
  llvm::Function& function = *llvm::Function::Create(
      llvm::FunctionType::get(word, parameters, false),
      is_entry ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
      is_entry ? kEntryName : "part", module);
  function.addFnAttr(llvm::Attribute::NoUnwind);
  function.addFnAttr("no-builtins");
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
  function.addDereferenceableParamAttr(0, sizeof(BlockState));
  return function;
}

void emit_router(const Assembly& assembly, const std::vector<llvm::Function*>& parts) {
  llvm::Function& router = *assembly.router;
  LaneBuilder b(router, false);
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : router.args()) arguments.push_back(&argument);
  Value* slot =
      b.CreatePtrAdd(arguments[0], b.CreateMul(arguments[1], b.getInt32(sizeof(WarpSlot))));
  Value* point =
      b.load(b.getInt32Ty(), b.at(slot, offsetof(BlockState, warps) + offsetof(WarpSlot, point)));
  std::vector<BasicBlock*> calls(parts.size());
  for (BasicBlock*& call : calls) call = b.new_block();
  llvm::SwitchInst* choice = b.CreateSwitch(point, calls[0]);
  for (const auto& [number, block] : assembly.entries)
    choice->addCase(b.getInt32(number), calls[assembly.source.blocks[block].part]);
  for (size_t part = 0; part < parts.size(); ++part) {
    b.SetInsertPoint(calls[part]);
    llvm::CallInst* call = b.CreateCall(parts[part], arguments);
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b.CreateRet(call);
  }
}

size_t size_of(const lower::Function& function) {
  size_t size = 0;
  for (const lower::Block& block : function.blocks) size += block.code.size();
  return size;
}

void emit_kernel(const lower::Lowered& lowered, llvm::Module& module, bool has_avx512,
                 bool is_large) {
  const lower::Function& source = lowered.function;
  llvm::Function& entry = declare(module, true);
  LaneBuilder b(entry, has_avx512);
  Assembly assembly(source);
  if (source.blocks.back().part > 0) assembly.router = &declare(module, false);
  std::vector<llvm::Function*> parts;
  for (uint32_t block = 0; block < source.blocks.size();) {
    llvm::Function& part = *parts.emplace_back(&declare(module, false));
    const uint32_t first = std::exchange(block, Emitter(assembly, part, has_avx512).emit(block));
    const auto is_in_loop = [&](const lower::Block& own) {
      return lowered.plan->loops.innermost(own.source) != nullptr;
    };
    if (is_large && std::none_of(&source.blocks[first], &source.blocks[block - 1] + 1, is_in_loop))
      part.addFnAttr(kRunsOnce);
    else if (lowered.plan->is_serial)
      part.addFnAttr(kIsScalar);
  }
  if (assembly.router) emit_router(assembly, parts);
  b.CreateRet(
      b.CreateCall(parts[0], {entry.getArg(0), entry.getArg(1), entry.getArg(2), b.getFalse()}));
}

void dump(const lower::Lowered& lowered, const std::string& prefix) {
  std::ofstream(prefix + ".ir") << ir::print(lowered.plan->kernel, [&](ir::Value value) {
    return ir::describe(lowered.plan->shape_of(value));
  });
  std::ofstream(prefix + ".lower") << print(lowered.function);
}

}  // namespace

Image compile(Request request, const std::string& dump_prefix) {
  const Cpu cpu = choose_cpu();
  std::vector<lower::Pass> passes;
  for (const lower::Pass& pass : lower::kPasses)
    if (pass.serves_avx512 || !cpu.has_avx512) passes.push_back(pass);
  const lower::Lowered lowered =
      lower::lower(std::move(request.kernel), request.specialization, passes);
  if (!dump_prefix.empty()) dump(lowered, dump_prefix);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  const llvm::Triple triple(kTriple);
  module.setTargetTriple(triple);
  module.setDataLayout(triple.computeDataLayout());
  const bool is_large = size_of(lowered.function) > kLargeKernel;
  emit_kernel(lowered, module, cpu.has_avx512, is_large);
  // LLVM would clear the upper halves of the registers that it has just restored.
  for (llvm::Function& function : module)
    if (function.hasFnAttribute(kPreservesAll))
      function.addFnAttr("target-features",
                         (cpu.features.empty() ? "" : cpu.features + ",") + "-vzeroupper");
  Image image = lowered.function.image;
  link_object(generate_object(llvm::wrap(&module), cpu, is_large, dump_prefix), image);
  return image;
}

}  // namespace softwarp::engine::jit
