#include <fstream>

#include "engine/jit/compiler/backend.h"
#include "engine/jit/compiler/emitter.h"
#include "engine/jit/compiler/serial_loops.h"

namespace softwarp::engine::jit {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

llvm::Function& declare_entry(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* word = llvm::Type::getInt32Ty(context);
  llvm::Function& function = *llvm::Function::Create(
      llvm::FunctionType::get(word, {llvm::PointerType::getUnqual(context), word, word}, false),
      llvm::GlobalValue::ExternalLinkage, kEntryName, module);
  function.addFnAttr(llvm::Attribute::NoUnwind);
  function.addFnAttr("no-builtins");
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
  function.addDereferenceableParamAttr(0, sizeof(BlockState));
  return function;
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
  Image image = Emitter(plan, declare_entry(module), cpu.has_avx512).emit();
  link_object(
      generate_object(llvm::wrap(&module), cpu, ir::block_starts(plan.kernel).back(), dump_prefix),
      image);
  return image;
}

}  // namespace softwarp::engine::jit
