#include "profile/count/opcode.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string>

namespace softwarp::profile {
namespace {

std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_word(words, ' ') == word) return true;
  }
  return false;
}

// The first row applies that has the opcode's name and a modifier from each of its two lists.
struct Row {
  std::string_view names, first, second;
  uint8_t issue, fp32, fp64, integer, special, exchange;
  uint16_t latency;
};

constexpr std::string_view kWide = "u64 s64 b64";
constexpr std::string_view kHalves = "f16 f16x2 bf16 bf16x2";

// clang-format off
constexpr Row kRows[] = {
    // names                        modifiers                issue fp32 fp64 int  xu  exch latency
    {"mov cvta call ret",           "", "",                     0,  0,  0,  0,  0,  0,   0},
    {"ld st",                       "param", "",                1,  0,  0,  0,  0,  0,   4},
    {"ld ldmatrix atom",            "shared", "",               1,  0,  0,  0,  0,  0,  23},
    {"ld ldu",                      "const", "",                1,  0,  0,  0,  0,  0,  10},
    {"ld ldu st atom red cp",       "", "",                     1,  0,  0,  0,  0,  0,   2},
    {"tex tld4 suld sust",          "", "",                     1,  0,  0,  0,  0,  8,  60},
    {"bra brx",                     "", "",                     1,  0,  0,  0,  0,  0,  12},
    {"bar barrier",                 "warp", "",                 1,  0,  0,  0,  0,  0,   4},
    {"bar barrier",                 "", "",                     1,  0,  0,  0,  0,  0,  30},
    {"membar fence",                "gl gpu sys", "",           1,  0,  0,  0,  0,  0, 500},
    {"shfl match redux",            "", "",                     1,  0,  0,  0,  0,  1,  23},
    {"mma wgmma",                   "", "",                     1,  0,  0,  0,  0,  0,  24},
    {"wmma",                        "", "",                     2,  0,  0,  0,  0,  0,  32},
    {"rcp rsqrt",                   "approx", "f64",            1,  0,  0,  0,  1,  0,  20},
    {"div rcp sqrt",                "f64", "",                 18,  0, 12,  3,  1,  0, 110},
    {"sin cos div",                 "approx full", "",          2,  1,  0,  0,  1,  0,  24},
    {"rcp sqrt rsqrt ex2 lg2 tanh", "ftz", "approx",            1,  0,  0,  0,  1,  0,  18},
    {"rcp sqrt rsqrt ex2 lg2 tanh", "approx", "",               4,  2,  0,  1,  1,  0,  30},
    {"div rcp sqrt",                "f32", "",                 13,  5,  0,  2,  1,  0,  55},
    {"div rem",                     kWide, "",                 70, 40,  0, 30,  3,  0, 300},
    {"div rem",                     "", "",                    18, 14,  0, 12,  3,  0, 120},
    {"popc clz bfind brev",         "", "",                     1,  0,  0,  0,  1,  0,  18},
    {"cvt",                         "f64", "",                  1,  0,  0,  0,  1,  0,  18},
    {"cvt",                         kHalves, "f32",             1,  0,  0,  1,  0,  0,   6},
    {"cvt",                         "rni rzi rmi rpi", "",      1,  0,  0,  0,  1,  0,  18},
    {"cvt",                         "f32", "",                  1,  0,  0,  1,  0,  0,   6},
    {"cvt",                         "", "",                     0,  0,  0,  0,  0,  0,   0},
    {"neg abs",                     "f32 f64", "",              0,  0,  0,  0,  0,  0,   0},
    {"add sub mul fma mad setp min max", "f64", "",             1,  0,  1,  0,  0,  0,   8},
    {"add sub mul fma mad",         "f32", "",                  1,  1,  0,  0,  0,  0,   4},
    {"add sub mul fma",             kHalves, "",                1,  1,  0,  0,  0,  0,   6},
    {"mul",                         "wide", "",                 0,  0,  0,  0,  0,  0,   0},
    {"mul mad",                     kWide, "",                  3,  8,  0,  0,  0,  0,  12},
    {"mul mad mul24 mad24 dp4a dp2a", "", "",                   1,  2,  0,  0,  0,  0,   4},
    // These go to whichever pipe is free, or fold into a neighbour.
    {"add sub shl",                 "", "",                     1,  0,  0,  0,  0,  0,   4},
    {"and or xor not",              "pred", "",                 0,  0,  0,  0,  0,  0,   0},
    {"",                            kWide, "",                  2,  0,  0,  2,  0,  0,   6},
    {"",                            "", "",                     1,  0,  0,  1,  0,  0,   4},
};
// clang-format on

const Row& row_of(Opcode opcode) {
  return *std::ranges::find_if(kRows, [&](const Row& row) {
    return (row.names.empty() || opcode.is(row.names)) &&
           (row.first.empty() || opcode.has(row.first)) &&
           (row.second.empty() || opcode.has(row.second));
  });
}

// Sixteenths of the time that a multiply-add of 16-bit floats takes.
uint64_t tensor_weight(Opcode opcode) {
  if (opcode.has("f64")) return 256;
  if (opcode.has("tf32")) return 32;
  if (opcode.has("s8 u8 e4m3 e5m2")) return 8;
  if (opcode.has("s4 u4 e2m1")) return 4;
  return opcode.has("b1") ? 1 : 16;
}

void add_tensor_work(Opcode opcode, Counts& counts) {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  if (std::sscanf(std::string(opcode.numbered('m')).c_str(), "m%un%uk%u", &m, &n, &k) != 3) return;
  uint64_t products = uint64_t{m} * n * k;
  if (opcode.is("wgmma")) products /= 4;                         // four warps share it
  if (opcode.has("m8n8k4") && opcode.has("f16")) products *= 4;  // one for each quad pair
  counts[Counter::TensorInstructions] = 1;
  counts[Counter::TensorOperations] = 2 * products;
  counts[Counter::TensorWork] = products * tensor_weight(opcode) / (opcode.has("sp") ? 32 : 16);
  if (!opcode.is("wgmma")) counts[Counter::WarpTensorWork] = counts[Counter::TensorWork];
}

void add_half_operations(Opcode opcode, Counts& counts) {
  const bool fused = opcode.is("fma");
  const Counter plain = opcode.is("mul") ? Counter::Hmul : Counter::Hadd;
  counts[fused ? Counter::Hfma : plain] = 1;
  counts[Counter::HalfOperations] = uint64_t{fused ? 2U : 1U} * (opcode.has("f16 bf16") ? 1 : 2);
}

}  // namespace

bool Opcode::is(std::string_view names) const { return is_among(name(), names); }

bool Opcode::has(std::string_view modifiers) const {
  for (std::string_view rest = text_.substr(name().size()); !rest.empty();) {
    const std::string_view modifier = take_word(rest, '.');
    if (is_among(modifier.substr(0, modifier.find("::")), modifiers)) return true;
  }
  return false;
}

std::string_view Opcode::numbered(char letter) const {
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view word = take_word(rest, '.');
    if (word.size() > 1 && word[0] == letter && std::isdigit(word[1]) != 0) return word;
  }
  return {};
}

Cost cost_of(Opcode opcode) {
  const Row& row = row_of(opcode);
  Cost cost;
  cost.latency = row.latency;
  cost.per_warp[Counter::Instructions] = 1;
  cost.per_lane[Counter::ThreadInstructions] = 1;
  cost.per_warp[Counter::IssueSlots] = row.issue;
  cost.per_warp[Counter::Fp32Slots] = row.fp32;
  cost.per_warp[Counter::Fp64Slots] = row.fp64;
  cost.per_warp[Counter::IntegerSlots] = row.integer;
  cost.per_warp[Counter::SpecialSlots] = row.special;
  cost.per_warp[Counter::ExchangeCycles] = row.exchange;
  if (opcode.is("bra brx")) cost.per_warp[Counter::Branches] = 1;
  if (opcode.is("bar barrier") && !opcode.has("warp")) cost.per_warp[Counter::Barriers] = 1;
  if (opcode.is("mma") || opcode.has("mma mma_async")) add_tensor_work(opcode, cost.per_warp);
  if (opcode.is("add sub mul fma") && opcode.has(kHalves))
    add_half_operations(opcode, cost.per_lane);
  return cost;
}

}  // namespace softwarp::profile
