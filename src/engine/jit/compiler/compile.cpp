#include <fstream>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/compiler/emitter.h"
#include "engine/jit/compiler/serial_loops.h"

namespace softwarp::engine::jit {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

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
  for (const auto& [number, part] : assembly.owners)
    choice->addCase(b.getInt32(number), calls[part]);
  for (size_t part = 0; part < parts.size(); ++part) {
    b.SetInsertPoint(calls[part]);
    llvm::CallInst* call = b.CreateCall(parts[part], arguments);
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b.CreateRet(call);
  }
}

Image emit_kernel(const Plan& plan, llvm::Module& module, bool has_avx512) {
  llvm::Function& entry = declare(module, true);
  LaneBuilder b(entry, has_avx512);
  Assembly assembly;
  assembly.router = plan.blocks.back().part > 0 ? &declare(module, false) : nullptr;
  assembly.frame_size = new llvm::GlobalVariable(module, b.getInt32Ty(), true,
                                                 llvm::GlobalValue::PrivateLinkage, nullptr);
  std::vector<llvm::Function*> parts;
  for (uint32_t block = 0; block < plan.blocks.size();)
    block = Emitter(plan, assembly, *parts.emplace_back(&declare(module, false)), has_avx512)
                .emit(block);
  if (assembly.router) emit_router(assembly, parts);
  b.CreateRet(
      b.CreateCall(parts[0], {entry.getArg(0), entry.getArg(1), entry.getArg(2), b.getFalse()}));
  assembly.image.frame_size = llvm::alignTo(assembly.image.frame_size, 64);
  assembly.frame_size->setInitializer(b.getInt32(assembly.image.frame_size));
  return std::move(assembly.image);
}

void dump(const Plan& plan, const std::string& path) {
  std::ofstream file(path);
  for (size_t block = 0; block < plan.blocks.size(); ++block) {
    file << 'b' << block << ": waiting at";
    for (const uint32_t other : plan.blocks[block].frontier) file << " b" << other;
    for (const ir::Instruction& in : plan.kernel.blocks[block].code) {
      file << "\n  " << ir::print(in);
      if (const Shape shape = in.results.empty() ? Shape() : plan.shape_of(in.results[0]);
          shape.groups)
        file << "  // " << shape.groups << " x base + " << shape.pattern[1] << " .. "
             << shape.pattern.back();
    }
    file << '\n';
  }
}

}  // namespace

Image compile(Request request, const std::string& dump_prefix) {
  split_after_suspensions(request.kernel);
  Plan plan(std::move(request.kernel), request.specialization);
  if (auto serial = serialize_loops(plan)) plan = Plan(std::move(*serial), request.specialization);
  if (!dump_prefix.empty()) dump(plan, dump_prefix + ".ir");
  const Cpu cpu = choose_cpu();
  // The process ends after one kernel, and freeing these would only take time.
  auto& context = *new llvm::LLVMContext;
  auto& module = *new llvm::Module("kernel", context);
  const llvm::Triple triple(kTriple);
  module.setTargetTriple(triple);
  module.setDataLayout(triple.computeDataLayout());
  Image image = emit_kernel(plan, module, cpu.has_avx512);
  // LLVM would clear the upper halves of the registers that it has just restored.
  for (llvm::Function& function : module)
    if (function.hasFnAttribute(kPreservesAll))
      function.addFnAttr("target-features",
                         (cpu.features.empty() ? "" : cpu.features + ",") + "-vzeroupper");
  link_object(
      generate_object(llvm::wrap(&module), cpu, ir::block_starts(plan.kernel).back(), dump_prefix),
      image);
  return image;
}

}  // namespace softwarp::engine::jit
