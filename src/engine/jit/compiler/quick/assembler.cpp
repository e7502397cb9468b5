#include "engine/jit/compiler/quick/assembler.h"

#include <cstring>

namespace softwarp::engine::jit::quick {
namespace {

constexpr uint32_t kDword = 4;
// In ModRM.rm: a SIB byte follows; without a displacement, the address is relative to the next
// instruction. In SIB.index the first means no index.
constexpr uint32_t kHasSib = 4, kRelative = 5;

uint32_t high_bit(Reg reg) { return reg == kNoReg ? 0 : reg >> 3; }

}  // namespace

Assembler::Assembler(Object& object, const Function& function, const std::string& name)
    : object_(object), bytes_(object.bytes), function_(function), starts_(function.blocks.size()) {
  object.align(kVectorSize);
  pool_ = bytes_.size();
  bytes_ += function.pool;
  object.align(kVectorSize);
  object.symbols[name] = bytes_.size();
  put({0x55, 0x48, 0x89, 0xe5});                                // push rbp; mov rbp, rsp
  put({0x53, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57});  // push rbx, and r12 to r15
  put({0x48, 0x81, 0xec});                                      // sub rsp, the frame's size
  frame_size_at_ = bytes_.size();
  put_dword(0);
  put({0x48, 0x83, 0xe4, 0xc0});  // and rsp, -64
}

void Assembler::put(std::initializer_list<uint32_t> bytes) {
  for (const uint32_t byte : bytes) bytes_.push_back(static_cast<char>(byte));
}

void Assembler::put_dword(uint32_t value) { put({value, value >> 8, value >> 16, value >> 24}); }

void Assembler::patch(size_t place, uint32_t value) {
  std::memcpy(&bytes_[place], &value, sizeof value);
}

void Assembler::encode(const Instruction& in) {
  const Opcode op = in.op;
  const uint32_t reg = in.reg == kNoReg ? op.extension : in.reg;
  const uint32_t wide = op.has(kWide) ? 1 : 0;
  const uint32_t high_bits = high_bit(reg) << 2 | high_bit(in.address.index) << 1 |
                             high_bit(in.rm == kNoReg ? in.address.base : in.rm);
  if (op.has(kVex)) {
    const uint32_t vvvv = in.vvvv == kNoReg ? 0 : in.vvvv;
    put({0xc4, ~high_bits << 5 | op.map,
         wide << 7 | (~vvvv & 15) << 3 | (op.has(kLong) ? 4 : 0) | op.prefix});
  } else {
    constexpr uint32_t kPrefixes[] = {0, 0x66, 0xf3, 0xf2};
    if (op.has(kLocked)) put({0xf0});
    if (op.prefix != kNoPrefix) put({kPrefixes[op.prefix]});
    // With REX, the low byte of every register can be named.
    put({0x40 | wide << 3 | high_bits});
    if (op.map == k0F) put({0x0f});
  }
  put({op.byte});
  put_operand((reg & 7) << 3, in);
  if (op.has(kHasControl)) put({in.is4 == kNoReg ? in.control : in.is4 << 4});
}

void Assembler::put_operand(uint32_t reg, const Instruction& in) {
  if (in.rm != kNoReg) return put({0xc0 | reg | (in.rm & 7)});
  const auto [base, index, shift, offset] = in.address;
  if (base == kNoReg) {
    put({reg | kRelative});
    return put_dword(pool_ + offset - (bytes_.size() + kDword + (in.op.has(kHasControl) ? 1 : 0)));
  }
  const bool is_short = offset == static_cast<int8_t>(offset);
  const uint32_t mode = is_short ? 0x40 : 0x80;
  if (index == kNoReg && (base & 7) != kHasSib)
    put({mode | reg | (base & 7)});
  else
    put({mode | reg | kHasSib,
         shift << 6 | (index == kNoReg ? kHasSib : index & 7) << 3 | (base & 7)});
  if (is_short) return put({static_cast<uint32_t>(offset)});
  put_dword(offset);
}

void Assembler::branch(uint8_t condition, uint32_t block) {
  put({0x0f, 0x80U + condition});
  jumps_.emplace_back(bytes_.size(), block);
  put_dword(0);
}

void Assembler::jump(uint32_t block) {
  put({0xe9});
  jumps_.emplace_back(bytes_.size(), block);
  put_dword(0);
}

void Assembler::refer_to(uint32_t callee) {
  object_.references.push_back({bytes_.size(), function_.callees[callee], -int64_t{kDword}});
  put_dword(0);
}

void Assembler::call(uint32_t callee) {
  if (callee == kNoReg) {
    put({0xc5, 0xf8, 0x77});  // vzeroupper
    return encode({.op = kCallIndirect, .rm = kRax});
  }
  put({0xe8});
  refer_to(callee);
}

void Assembler::leave(uint32_t callee) {
  put({0x48, 0x8d, 0x65, 0xd8});                                      // lea rsp, [rbp - 40]
  put({0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c, 0x5b, 0x5d});  // pop all
  if (callee == kNoReg) return put({0xc5, 0xf8, 0x77, 0xc3});         // vzeroupper; ret
  put({0xe9});
  refer_to(callee);
}

void Assembler::finish(uint32_t frame_size) {
  patch(frame_size_at_, frame_size);
  for (const auto& [place, block] : jumps_) patch(place, starts_[block] - (place + kDword));
}

}  // namespace softwarp::engine::jit::quick
