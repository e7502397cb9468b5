#include "debug/symbols/kernel_code.h"

#include <algorithm>

#include "ptx/link/linked.h"
#include "support/source_names.h"

namespace softwarp::debug {
namespace {

ptx::Program link_again(const Sources& sources) {
  std::vector<ptx::Source> all;
  for (const Sources::Module& module : sources.modules)
    all.push_back(
        {module.text, module.options, module.name, module.is_assembled, !sources.is_whole_program});
  return ptx::Program(all, {sources.provided.begin(), sources.provided.end()});
}

Term address_in(ir::Space space, uint64_t offset) {
  return Term::constant(kAddress, ir::window_of(space) + offset);
}

}  // namespace

LinkedCode::LinkedCode(const Sources& sources, Types& types)
    : program_(link_again(sources)), types_(types) {}

const ModuleSymbols& LinkedCode::symbols(uint32_t module) {
  return modules_.try_emplace(module, *program_.linked().modules[module], types_).first->second;
}

KernelCode::KernelCode(std::shared_ptr<LinkedCode> linked, uint32_t kernel)
    : linked_(std::move(linked)),
      traced_(linked_->program(), kernel),
      is_written_(traced_.form.kernel.registers.size()) {
  for (const ptx::MappedCopy& mapped : traced_.map.copies) {
    const ptx::Routine& routine = linked_->program().linked().routines[mapped.routine];
    const ModuleSymbols& symbols = linked_->symbols(routine.module);
    copies_.push_back({mapped, routine.module, symbols, symbols.functions.at(routine.function)});
  }
  has_lines_ = !copies_[0].function.code->locations.empty();
  for (const ir::Block& block : traced_.form.kernel.blocks)
    for (const ir::Instruction& in : block.code) {
      instructions_.push_back(&in);
      for (const ir::Value result : in.results) is_written_[result.reg()] = true;
    }
}

void KernelCode::add_frames(uint32_t copy, uint32_t position, std::vector<Frame>& frames) const {
  const FunctionSymbols& function = copies_[copy].function;
  const std::vector<ptx::Instruction>& code = function.code->code;
  Line line = function.line_at(position);
  if (!has_lines_ && !code.empty())
    line = {0, code[std::min<size_t>(position, code.size() - 1)].line};
  for (uint32_t scope = function.scope_at[position]; scope != kNone;) {
    frames.push_back({.copy = copy, .position = position, .scope = scope, .line = line});
    const Scope& own = function.scopes[function.scopes[scope].function];
    line = own.call;
    scope = own.parent;
  }
}

std::vector<Frame> KernelCode::frames(std::span<const Activation> activations) const {
  std::vector<Frame> all;
  uint32_t recursion = std::ranges::count_if(activations, &Activation::saved);
  for (const auto [origin, saved] : activations) {
    const uint32_t copy = traced_.copy_of(origin);
    const size_t first = all.size();
    add_frames(copy, origin - copies_[copy].mapped.first_origin, all);
    recursion -= saved != 0;
    for (Frame& frame : std::span(all).subspan(first)) {
      frame.saved = saved;
      frame.recursion = recursion;
    }
  }
  return all;
}

std::vector<Frame> KernelCode::frames_at(uint32_t pc) const {
  std::vector<Activation> chain{{traced_.origins[pc]}};
  for (;;) {
    const ptx::MappedCopy& copy = copies_[traced_.copy_of(chain.back().origin)].mapped;
    if (copy.calls.size() != 1 || copy.cycle != kNone) return frames(chain);
    chain.push_back({copy.calls[0]});
  }
}

const Scope& KernelCode::function_of(const Frame& frame) const {
  const std::vector<Scope>& scopes = copies_[frame.copy].function.scopes;
  return scopes[scopes[frame.scope].function];
}

SourcePlace KernelCode::place_of(const Frame& frame) const {
  if (!has_lines_) return {kPtxFile, frame.line.number};
  // Code that belongs to no line is shown with the line that it leads to.
  const Copy& copy = copies_[frame.copy];
  Line line = frame.line;
  for (uint32_t at = frame.position; line.number == 0 && at < copy.function.code->code.size(); ++at)
    line = copy.function.line_at(at);
  return {copy.symbols.path_of(line.file), line.number};
}

bool KernelCode::is_steppable(const Frame& frame) const {
  if (!has_lines_) return copies_[frame.copy].module == copies_[0].module;
  return frame.line.number != 0 &&
         !is_system_source(copies_[frame.copy].symbols.path_of(frame.line.file));
}

uint32_t KernelCode::pc_at(uint32_t copy, uint32_t position) const {
  return traced_.first_pcs[copies_[copy].mapped.first_origin + position];
}

std::string KernelCode::ptx_at(uint32_t copy, uint32_t position) const {
  const ptx::Function& function = *copies_[copy].function.code;
  if (position >= function.code.size()) return "ret;";
  std::string_view text = std::string_view(copies_[copy].symbols.text)
                              .substr(function.place.offset, function.place.size);
  for (uint32_t line = function.place.line; line < function.code[position].line; ++line)
    text.remove_prefix(text.find('\n') + 1);
  const std::string_view opcode = function.code[position].opcode;
  const size_t start = std::min(text.find(opcode), text.size() - 1);
  text = text.substr(
      function.code[position].guard != kNone ? std::min(text.rfind('@', start), start) : start);
  std::string result;
  for (const char letter : text.substr(0, text.find(';') + 1))
    if (letter > ' ' || !result.ends_with(' ')) result += std::max(letter, ' ');
  return result;
}

std::vector<uint32_t> KernelCode::select(
    const std::function<bool(std::span<const Frame>)>& is_wanted) const {
  std::vector<uint32_t> pcs;
  std::vector<Frame> frames;
  for (uint32_t copy = 0; copy < copies_.size(); ++copy) {
    const FunctionSymbols& function = copies_[copy].function;
    for (uint32_t position = function.body; position < function.code->code.size(); ++position) {
      frames.clear();
      add_frames(copy, position, frames);
      if (const uint32_t pc = pc_at(copy, position); pc != kNone && is_wanted(frames))
        pcs.push_back(pc);
    }
  }
  return pcs;
}

std::vector<uint32_t> KernelCode::pcs_of(const Spot& spot) const {
  std::vector<uint32_t> pcs;
  std::map<const FunctionSymbols*, std::vector<uint32_t>> known;
  for (uint32_t copy = 0; copy < copies_.size(); ++copy) {
    const FunctionSymbols& function = copies_[copy].function;
    const std::vector<ptx::Instruction>& code = function.code->code;
    const auto [entry, is_new] = known.try_emplace(&function);
    if (is_new && spot.file != kPtxFile) {
      entry->second = positions_of(spot, copies_[copy].symbols, function);
    } else if (is_new && copies_[copy].module == copies_[0].module &&
               spot.line >= function.code->place.line) {
      entry->second = {static_cast<uint32_t>(
          std::ranges::lower_bound(code, spot.line, {}, &ptx::Instruction::line) - code.begin())};
    }
    for (uint32_t position : entry->second) {
      while (position < code.size() && pc_at(copy, position) == kNone) ++position;
      if (position < code.size()) pcs.push_back(pc_at(copy, position));
    }
  }
  ptx::sort_unique(pcs);
  return pcs;
}

std::optional<Term> KernelCode::address_of(const std::string& symbol, const Frame& frame,
                                           std::span<const uint64_t> variables) const {
  const Copy& copy = copies_[frame.copy];
  const std::vector<ptx::LocalVariable>& locals = copy.function.code->locals;
  if (const auto local = std::ranges::find(locals, symbol, &ptx::LocalVariable::name);
      local != locals.end()) {
    if (local->kernel_offset != kNone) return address_in(ir::Space::Param, local->kernel_offset);
    if (!local->in_memory) return std::nullopt;
    const ir::Value base = copy.mapped.frame_base;
    if (base.is_constant) return address_in(ir::Space::Local, base.bits + local->frame_offset);
    const Term reg = Term::constant(kAddress, register_address(base.reg(), frame.saved));
    return Term{Term::Add,
                kAddress,
                0,
                {address_in(ir::Space::Local, local->frame_offset), Term::load(kAddress, reg)}};
  }
  for (const ir::Symbol& named : traced_.form.kernel.symbols) {
    if (named.name != symbol || named.space != ir::Space::Shared) continue;
    Term address = address_in(named.space, named.location);
    if (!traced_.form.kernel.has_ranked_addresses) return address;
    return Term{Term::Add, kAddress, 0, {address, built_in_term(offsetof(BuiltIns, shared_base))}};
  }

  const std::vector<ptx::Variable>& all = linked_->program().variables();
  std::optional<Term> found;
  for (size_t index = 0; index < all.size(); ++index)
    if (all[index].name == symbol && (!found || all[index].source == copy.module))
      found = all[index].space == ir::Space::Const
                  ? address_in(ir::Space::Const, all[index].constant_offset)
                  : Term::constant(kAddress, variables[index]);
  return found;
}

}  // namespace softwarp::debug
