#include <fstream>
#include <map>
#include <utility>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/compiler/emitter.h"
#include "engine/jit/compiler/scheduler.h"
#include "engine/jit/lower/passes.h"
#include "ir/text/text.h"

namespace softwarp::engine::jit {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
// Of the lower form's instructions.
constexpr size_t kLargeKernel = 1200;

constexpr const char* kRouterName = "route";

std::string part_name(uint32_t part) { return "part_" + std::to_string(part); }

// The entry, or else one of the functions behind it.
llvm::Function& declare(llvm::Module& module, const std::string& name) {
  if (llvm::Function* known = module.getFunction(name)) return *known;
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* word = llvm::Type::getInt32Ty(context);
  std::vector<llvm::Type*> parameters{llvm::PointerType::getUnqual(context), word, word};
  if (name != kEntryName) parameters.push_back(llvm::Type::getInt1Ty(context));
  llvm::Function& function =
      *llvm::Function::Create(llvm::FunctionType::get(word, parameters, false),
                              llvm::GlobalValue::ExternalLinkage, name, module);
  function.setVisibility(llvm::GlobalValue::HiddenVisibility);
  function.addFnAttr(llvm::Attribute::NoUnwind);
  function.addFnAttr("no-builtins");
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
  function.addDereferenceableParamAttr(0, sizeof(BlockState));
  return function;
}

void emit_router(const Assembly& assembly) {
  llvm::Function& router = *assembly.router;
  LaneBuilder b(router, false);
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : router.args()) arguments.push_back(&argument);
  Value* slot =
      b.CreatePtrAdd(arguments[0], b.CreateMul(arguments[1], b.getInt32(sizeof(WarpSlot))));
  Value* point =
      b.load(b.getInt32Ty(), b.at(slot, offsetof(BlockState, warps) + offsetof(WarpSlot, point)));
  // A part that no lane reaches has no entry, and no code.
  std::map<uint32_t, BasicBlock*> calls{{0, b.new_block()}};
  llvm::SwitchInst* choice = b.CreateSwitch(point, calls[0]);
  for (const auto& [number, block] : assembly.entries) {
    BasicBlock*& call = calls[assembly.source.blocks[block].part];
    if (!call) call = b.new_block();
    choice->addCase(b.getInt32(number), call);
  }
  for (const auto& [part, block] : calls) {
    b.SetInsertPoint(block);
    llvm::CallInst* call = b.CreateCall(&declare(*router.getParent(), part_name(part)), arguments);
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b.CreateRet(call);
  }
}

size_t size_of(const lower::Function& function) {
  size_t size = 0;
  for (const lower::Block& block : function.blocks) size += block.code.size();
  return size;
}

void emit_entry(llvm::Module& module) {
  llvm::Function& entry = declare(module, kEntryName);
  LaneBuilder b(entry, false);
  b.CreateRet(b.CreateCall(&declare(module, part_name(0)),
                           {entry.getArg(0), entry.getArg(1), entry.getArg(2), b.getFalse()}));
}

// As ir::order_sums leaves them.
bool has_ordered_sums(std::span<const lower::Block> blocks) {
  constexpr size_t kManyTerms = 24;
  size_t terms = 0;
  for (const lower::Block& block : blocks)
    for (size_t at = 1; at < block.code.size(); ++at) {
      const lower::Instruction &last = block.code[at - 1], &in = block.code[at];
      if (last.op == ir::Op::Fma && in.op == ir::Op::Fma && in.operands[2] == last.results[0])
        ++terms;
    }
  return terms >= kManyTerms;
}

// The parts of one tier. The quick one, if there is any, has the functions that join them.
void emit_parts(const lower::Lowered& lowered, Assembly& assembly, llvm::Module& module,
                bool has_avx512, bool is_large) {
  const std::vector<lower::Block>& blocks = lowered.function.blocks;
  const std::vector<Part>& parts = lowered.function.image.parts;
  if (parts.size() > 1) assembly.router = &declare(module, kRouterName);
  if (assembly.is_quick || std::ranges::none_of(parts, &Part::is_quick)) {
    emit_entry(module);
    if (assembly.router) emit_router(assembly);
  }
  for (uint32_t block = 0; block < blocks.size();) {
    if (parts[blocks[block].part].is_quick != assembly.is_quick) {
      ++block;
      continue;
    }
    llvm::Function& part = declare(module, part_name(blocks[block].part));
    const uint32_t first = std::exchange(block, Emitter(assembly, part, has_avx512).emit(block));
    const auto is_in_loop = [&](const lower::Block& own) {
      return lowered.plan->loops.innermost(own.source) != nullptr;
    };
    if (is_large && std::none_of(&blocks[first], &blocks[block - 1] + 1, is_in_loop))
      part.addFnAttr(kRunsOnce);
    else if (lowered.plan->is_serial)
      part.addFnAttr(kIsScalar);
    if (has_ordered_sums({&blocks[first], block - first})) part.addFnAttr(kHasOrderedSums);
  }
}

Object generate(const lower::Lowered& lowered, Assembly& assembly, const Cpu& cpu,
                const std::string& dump_prefix) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  const llvm::Triple triple(kTriple);
  module.setTargetTriple(triple);
  module.setDataLayout(triple.computeDataLayout());
  const bool is_large = size_of(lowered.function) > kLargeKernel;
  emit_parts(lowered, assembly, module, cpu.has_avx512 && !assembly.is_quick, is_large);
  if (assembly.is_quick)
    return generate_quickly(llvm::wrap(&module), assembly.router != nullptr, dump_prefix);
  // LLVM would clear the upper halves of the registers that it has just restored.
  for (llvm::Function& function : module)
    if (function.hasFnAttribute(kPreservesAll))
      function.addFnAttr("target-features",
                         (cpu.features.empty() ? "" : cpu.features + ",") + "-vzeroupper");
  return generate_optimized(llvm::wrap(&module), cpu, is_large, dump_prefix);
}

void dump(const lower::Lowered& lowered, const std::string& prefix) {
  std::ofstream(prefix + ".ir") << ir::print(lowered.plan->kernel, [&](ir::Value value) {
    return ir::describe(lowered.plan->shape_of(value));
  });
  std::ofstream(prefix + ".lower") << print(lowered.function);
}

}  // namespace

Image compile(Request request, const Effort& effort, const std::string& dump_prefix) {
  const Cpu cpu = choose_cpu();
  std::vector<lower::Pass> passes;
  for (const lower::Pass& pass : lower::kPasses)
    if (pass.serves_avx512 || !cpu.has_avx512 || effort.is_quick()) passes.push_back(pass);
  lower::Lowered lowered =
      lower::lower(std::move(request.kernel), request.specialization, passes, effort);
  if (!dump_prefix.empty()) dump(lowered, dump_prefix);
  Image& image = lowered.function.image;
  Assembly assembly(lowered.function);
  assembly.estimates_roots = cpu.has_avx512;
  assembly.is_zen = cpu.name.starts_with("znver");
  std::vector<Object> objects;
  for (const bool is_quick : {false, true}) {
    assembly.is_quick = is_quick;
    if (std::ranges::count(image.parts, is_quick, &Part::is_quick) > 0)
      objects.push_back(generate(lowered, assembly, cpu, dump_prefix));
  }
  link(objects, image);
  return std::move(image);
}

}  // namespace softwarp::engine::jit
