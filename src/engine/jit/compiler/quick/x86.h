// The instructions of x86-64-v3 that the quick tier uses. None has a constant operand but a byte
// of control: constants come from memory.
#pragma once

#include <cstdint>

namespace softwarp::engine::jit::quick {

enum Traits : uint16_t {
  kVex = 1 << 0,
  kLong = 1 << 1,  // VEX.L: 256 bits
  kWide = 1 << 2,  // REX.W or VEX.W
  kLocked = 1 << 3,
  kHasControl = 1 << 4,  // a byte follows the operands
  kGivesVector = 1 << 5,
  kWritesRm = 1 << 6,  // the result is in ModRM.rm, and not in ModRM.reg
  kNoMemory = 1 << 7,
  kCommutes = 1 << 8,
  kSetsFlags = 1 << 9,  // for the next instruction, and does nothing else
  kReadsFlags = 1 << 10,
};

// As VEX numbers them.
enum Prefix : uint8_t { kNoPrefix, k66, kF3, kF2 };
enum Map : uint8_t { kOneByte, k0F, k0F38, k0F3A };

struct Opcode {
  Prefix prefix = kNoPrefix;
  Map map = kOneByte;
  uint8_t byte = 0;
  uint16_t traits = 0;
  uint8_t extension = 0;  // ModRM.reg, if no operand is there

  constexpr bool has(Traits trait) const { return traits & trait; }
  constexpr Opcode with(uint16_t more) const {
    return {prefix, map, byte, static_cast<uint16_t>(traits | more), extension};
  }
  constexpr Opcode with(Prefix other) const { return {other, map, byte, traits, extension}; }
  constexpr Opcode plus(uint8_t number) const {
    return {prefix, map, static_cast<uint8_t>(byte + number), traits, extension};
  }
  constexpr Opcode wide_if(bool is_wide) const { return is_wide ? with(kWide) : *this; }
};

// The low bit negates a condition.
enum Condition : uint8_t {
  kBelow = 2,
  kNotBelow,
  kEqual,
  kNotEqual,
  kNotAbove,
  kAbove,
  kLess = 12,
  kNotLess,
  kNotGreater,
  kGreater,
};

constexpr Opcode legacy(Map map, uint8_t byte, uint16_t traits = 0, uint8_t extension = 0) {
  return {kNoPrefix, map, byte, traits, extension};
}
constexpr Opcode xmm(Prefix prefix, Map map, uint8_t byte, uint16_t traits = 0) {
  return {prefix, map, byte, static_cast<uint16_t>(traits | kVex | kGivesVector)};
}
constexpr Opcode ymm(Prefix prefix, Map map, uint8_t byte, uint16_t traits = 0) {
  return xmm(prefix, map, byte, traits | kLong);
}

// Words: of 32 bits, or 64 with kWide
inline constexpr Opcode kAdd = legacy(kOneByte, 0x03, kCommutes);
inline constexpr Opcode kOr = legacy(kOneByte, 0x0b, kCommutes);
inline constexpr Opcode kAnd = legacy(kOneByte, 0x23, kCommutes);
inline constexpr Opcode kSub = legacy(kOneByte, 0x2b);
inline constexpr Opcode kXor = legacy(kOneByte, 0x33, kCommutes);
inline constexpr Opcode kCmp = legacy(kOneByte, 0x3b, kSetsFlags);
inline constexpr Opcode kImul = legacy(k0F, 0xaf, kCommutes);
inline constexpr Opcode kDiv = legacy(kOneByte, 0xf7, 0, 6);
inline constexpr Opcode kIdiv = legacy(kOneByte, 0xf7, 0, 7);
inline constexpr Opcode kShlx{k66, k0F38, 0xf7, kVex};
inline constexpr Opcode kSarx{kF3, k0F38, 0xf7, kVex};
inline constexpr Opcode kShrx{kF2, k0F38, 0xf7, kVex};
inline constexpr Opcode kPopcnt{kF3, k0F, 0xb8};
inline constexpr Opcode kTzcnt{kF3, k0F, 0xbc};
inline constexpr Opcode kLzcnt{kF3, k0F, 0xbd};
inline constexpr Opcode kCmov = legacy(k0F, 0x40, kReadsFlags);  // plus the condition
inline constexpr Opcode kMov = legacy(kOneByte, 0x8b);
inline constexpr Opcode kMovzxByte = legacy(k0F, 0xb6);
inline constexpr Opcode kMovzxHalf = legacy(k0F, 0xb7);
inline constexpr Opcode kMovsxd = legacy(kOneByte, 0x63, kWide);
inline constexpr Opcode kLea = legacy(kOneByte, 0x8d, kWide);
inline constexpr Opcode kCallIndirect = legacy(kOneByte, 0xff, 0, 2);
inline constexpr Opcode kPrefetch = legacy(k0F, 0x18, 0, 1);
inline constexpr Opcode kMfence = legacy(k0F, 0xae, 0, 6);
// The opcode before each of these is for a byte.
inline constexpr Opcode kStore = legacy(kOneByte, 0x89);
inline constexpr Opcode kXadd = legacy(k0F, 0xc1, kLocked);
inline constexpr Opcode kCmpxchg = legacy(k0F, 0xb1, kLocked);

// Between words and vectors
inline constexpr Opcode kMovd = xmm(k66, k0F, 0x6e);
inline constexpr Opcode kMovdOut{k66, k0F, 0x7e, kVex | kWritesRm};
inline constexpr Opcode kMovmskps{kNoPrefix, k0F, 0x50, kVex | kLong | kNoMemory};
inline constexpr Opcode kCvtsi2ss = xmm(kF3, k0F, 0x2a, kWide);
inline constexpr Opcode kCvttss2si{kF3, k0F, 0x2c, kVex | kWide};

// Moving lanes
inline constexpr Opcode kMovdqu = ymm(kF3, k0F, 0x6f);
inline constexpr Opcode kMovdquOut = ymm(kF3, k0F, 0x7f);
inline constexpr Opcode kMovdquHalf = xmm(kF3, k0F, 0x6f);
inline constexpr Opcode kMovdquHalfOut = xmm(kF3, k0F, 0x7f);
inline constexpr Opcode kMaskmov = ymm(k66, k0F38, 0x8c);
inline constexpr Opcode kMaskmovOut = ymm(k66, k0F38, 0x8e);
inline constexpr Opcode kBroadcastd = ymm(k66, k0F38, 0x58);
inline constexpr Opcode kBroadcastq = ymm(k66, k0F38, 0x59);
inline constexpr Opcode kPermd = ymm(k66, k0F38, 0x36);
inline constexpr Opcode kPermq = ymm(k66, k0F3A, 0x00, kWide | kHasControl);
inline constexpr Opcode kShufps = ymm(kNoPrefix, k0F, 0xc6, kHasControl);
inline constexpr Opcode kInsertHalf = ymm(k66, k0F3A, 0x38, kHasControl);
inline constexpr Opcode kBlendd = ymm(k66, k0F3A, 0x02, kHasControl);
inline constexpr Opcode kBlendvps = ymm(k66, k0F3A, 0x4a, kHasControl);
inline constexpr Opcode kBlendvpd = ymm(k66, k0F3A, 0x4b, kHasControl);
inline constexpr Opcode kPackusdw = ymm(k66, k0F38, 0x2b);
inline constexpr Opcode kPackuswb = ymm(k66, k0F, 0x67);
inline constexpr Opcode kPmovzxbd = ymm(k66, k0F38, 0x31);
inline constexpr Opcode kPmovzxwd = ymm(k66, k0F38, 0x33);
inline constexpr Opcode kPmovzxdq = ymm(k66, k0F38, 0x35);
inline constexpr Opcode kPmovsxdq = ymm(k66, k0F38, 0x25);

// Lanes of integers
inline constexpr Opcode kPaddd = ymm(k66, k0F, 0xfe, kCommutes);
inline constexpr Opcode kPaddq = ymm(k66, k0F, 0xd4, kCommutes);
inline constexpr Opcode kPsubd = ymm(k66, k0F, 0xfa);
inline constexpr Opcode kPsubq = ymm(k66, k0F, 0xfb);
inline constexpr Opcode kPmulld = ymm(k66, k0F38, 0x40, kCommutes);
inline constexpr Opcode kPmuludq = ymm(k66, k0F, 0xf4, kCommutes);
inline constexpr Opcode kPmuldq = ymm(k66, k0F38, 0x28, kCommutes);
inline constexpr Opcode kPand = ymm(k66, k0F, 0xdb, kCommutes);
inline constexpr Opcode kPor = ymm(k66, k0F, 0xeb, kCommutes);
inline constexpr Opcode kPxor = ymm(k66, k0F, 0xef, kCommutes);
inline constexpr Opcode kPsllv = ymm(k66, k0F38, 0x47);
inline constexpr Opcode kPsrlv = ymm(k66, k0F38, 0x45);
inline constexpr Opcode kPsravd = ymm(k66, k0F38, 0x46);
inline constexpr Opcode kPcmpeqd = ymm(k66, k0F, 0x76, kCommutes);
inline constexpr Opcode kPcmpeqq = ymm(k66, k0F38, 0x29, kCommutes);
inline constexpr Opcode kPcmpgtd = ymm(k66, k0F, 0x66);
inline constexpr Opcode kPcmpgtq = ymm(k66, k0F38, 0x37);
inline constexpr Opcode kPminsd = ymm(k66, k0F38, 0x39, kCommutes);
inline constexpr Opcode kPminud = ymm(k66, k0F38, 0x3b, kCommutes);
inline constexpr Opcode kPmaxsd = ymm(k66, k0F38, 0x3d, kCommutes);
inline constexpr Opcode kPmaxud = ymm(k66, k0F38, 0x3f, kCommutes);

// Lanes of floats, or with k66 of doubles. None commutes: the order decides which NaN survives.
inline constexpr Opcode kAddps = ymm(kNoPrefix, k0F, 0x58);
inline constexpr Opcode kMulps = ymm(kNoPrefix, k0F, 0x59);
inline constexpr Opcode kSubps = ymm(kNoPrefix, k0F, 0x5c);
inline constexpr Opcode kDivps = ymm(kNoPrefix, k0F, 0x5e);
inline constexpr Opcode kSqrtps = ymm(kNoPrefix, k0F, 0x51);
inline constexpr Opcode kCmpps = ymm(kNoPrefix, k0F, 0xc2, kHasControl);
inline constexpr Opcode kFmadd231 = ymm(k66, k0F38, 0xb8);  // of doubles with kWide
inline constexpr Opcode kFmsub231 = ymm(k66, k0F38, 0xba);
inline constexpr Opcode kFnmadd231 = ymm(k66, k0F38, 0xbc);
inline constexpr Opcode kFnmsub231 = ymm(k66, k0F38, 0xbe);
inline constexpr Opcode kRoundps = ymm(k66, k0F3A, 0x08, kHasControl);
inline constexpr Opcode kRoundpd = ymm(k66, k0F3A, 0x09, kHasControl);

inline constexpr Opcode kCvtdq2ps = ymm(kNoPrefix, k0F, 0x5b);
inline constexpr Opcode kCvttps2dq = ymm(kF3, k0F, 0x5b);
inline constexpr Opcode kCvtdq2pd = ymm(kF3, k0F, 0xe6);
inline constexpr Opcode kCvttpd2dq = ymm(k66, k0F, 0xe6);
inline constexpr Opcode kCvtps2pd = ymm(kNoPrefix, k0F, 0x5a);
inline constexpr Opcode kCvtpd2ps = ymm(k66, k0F, 0x5a);
inline constexpr Opcode kCvtph2ps = ymm(k66, k0F38, 0x13);
inline constexpr Opcode kCvtps2ph = ymm(k66, k0F3A, 0x1d, kHasControl | kWritesRm);

}  // namespace softwarp::engine::jit::quick
