// Where tcgen05.mma finds its operands. Small integers make every sum exact.
#include <bit>
#include <cmath>

#include "blackwell.h"

namespace blackwell {
namespace {

struct Type {
  uint32_t code;  // in the instruction descriptor
  uint32_t bits, exponent_bits;

  uint32_t encode(int value) const {
    if (exponent_bits == 0 || value == 0) return value & ((uint64_t{1} << bits) - 1);
    const uint64_t magnitude = std::abs(value), one = 1U << (bits - 1 - exponent_bits);
    const int exponent = std::ilogb(magnitude), bias = (1 << (exponent_bits - 1)) - 1;
    return uint32_t{value < 0} << (bits - 1) | (exponent + bias) * one |
           (magnitude * one >> exponent) % one;
  }
};
constexpr Type kF16{0, 16, 5}, kBf16{1, 16, 8}, kTf32{2, 32, 8}, kS8{1, 8, 0}, kE4M3{0, 8, 4},
    kE5M2{1, 8, 5}, kE2M3{3, 6, 2}, kE3M2{4, 6, 3}, kE2M1{5, 4, 2}, kPackedE2M1{1, 4, 2};
constexpr Type kHalfSum{0, 16, 5}, kSingleSum{1, 32, 8}, kIntegerSum{2, 32, 0};

constexpr uint32_t kA = 192, kMetadata = 208, kScalesOfA = 216, kScalesOfB = 232;  // columns
constexpr uint32_t kStartOfB = 16384;

// "f16", "sp.ws.i8", "mxf4nvf4.block16", with "ts" for an A in tensor memory and "pair".
struct Form {
  std::string words, after;

  bool has(const std::string& word) const {
    return ("." + words + ".").find("." + word + ".") != std::string::npos;
  }
  bool is_scaled() const { return words.find("mx") != std::string::npos; }
  bool is_packed() const { return words.find("mxf4") != std::string::npos; }
  uint32_t blocks() const { return has("pair") ? 2 : 1; }

  cudaKernel_t kernel(const char* target = "sm_100a") const {
    std::string text = "tcgen05.mma";
    for (const char* word : {"ws", "sp"}) text += has(word) ? "." + std::string(word) : "";
    text += ".cta_group::GROUP";
    for (const char* kind : {"f16", "tf32", "f8f6f4", "i8", "mxf8f6f4", "mxf4", "mxf4nvf4"})
      text += has(kind) ? ".kind::" + std::string(kind) : "";
    if (is_scaled()) text += has("block16") ? ".block_scale.block16" : ".block_scale.block32";
    if (has("ashift")) text += ".ashift";
    text += std::string(" [own], ") + (has("ts") ? "[own + 192]" : "a") + ", b, ";
    if (has("sp")) text += "[own + 208], ";
    text += "descriptor, ";
    if (is_scaled()) text += "[own + 216], [own + 232], ";
    if (has("masked")) text += "{0x80000001, 0, 0xff00, 0, 0, 2, 0, 0}, ";
    text += has("ws") ? "accumulates, extra" : "accumulates";
    // Without .ws, `extra` is the first lane.
    const std::string first =
        has("ws") ? "" : "cvt.u32.u64 x, extra; mad.lo.u32 own, x, 65536, own;";
    return kernel_with("", first + text + after + "; mov.u32 own, base;", blocks(), target);
  }
};

struct Product {
  uint32_t m = 128, n = 16;
  Type a = kF16, b = kF16, d = kSingleSum;
  Layout layout;
  uint32_t first_lane = 0, selector = 0, scale_byte = 0;
  bool accumulates = true, negates = false, has_ue4m3 = false, has_k96 = false;
  uint64_t zero_columns = 0;
  bool (*is_zero)(uint32_t column) = nullptr;
};

class Trial {
 public:
  Trial(const Form& form, const Product& product)
      : form_(form),
        p_(product),
        rows_(p_.m / form.blocks()),
        is_sparse_(form.has("sp")),
        uses_half_(rows_ == 64 && !form.has("ws") && (form.blocks() == 1 || is_sparse_)),
        parts_(uses_half_ ? 1 : kLanes / rows_),
        columns_(p_.n / parts_),
        terms_((form.is_packed() ? (p_.has_k96 ? 96 : 64) : 256 / std::max(p_.a.bits, 8U)) *
               (is_sparse_ ? 2 : 1)),
        scales_(!form.is_scaled()
                    ? 0
                    : (form.has("block16") ? 2 : 1) * terms_ / (is_sparse_ ? 64 : 32)),
        shift_(p_.zero_columns >> 56) {}

  void run(cudaKernel_t kernel) {
    describe();
    for (uint32_t column = 0; column < p_.n + shift_; ++column) place_b(column);
    for (uint32_t row = 0; row < p_.m; ++row)
      for (uint32_t part = 0; part < parts_; ++part) place_row(row, part);
    const auto wanted = std::make_unique<State>(*given_);
    for (uint32_t row = 0; row < p_.m; ++row) {
      for (uint32_t column = 0; column < p_.n; ++column) {
        const bool is_masked =
            form_.has("masked") && (row == 0 || row == 31 || row / 8 == 9 || row == 161);
        if (is_masked) continue;
        wanted->blocks[row / rows_].cells[column % columns_][lane_of(row, column / columns_)] =
            p_.d.encode(result(row, column));
      }
    }
    for (uint32_t i = 0; i < 8 * kLanes && form_.has("ashift"); ++i) {
      auto& column = wanted->blocks[0].cells[kA + i / kLanes];
      if (i % 32 != 31) column[i % kLanes] = column[i % kLanes + 1];
    }
    expect_outcome(kernel, *given_, *wanted, form_.blocks());
  }

 private:
  static int small(uint32_t what, uint32_t i, uint32_t j) {
    return static_cast<int>(mix(what << 24 | i << 10 | j) % 7) - 3;
  }
  static int scale(uint32_t what, uint32_t i, uint32_t block) {
    return 1 << mix(what << 24 | i << 10 | block) % 3;
  }
  static int c(uint32_t row, uint32_t column) { return 4 * small(2, row, column); }
  // Which two of each four units a sparse row has. A unit is a half of a tf32, or a pair of fp4.
  uint32_t nibble(uint32_t row, uint32_t group) const {
    constexpr uint32_t kChoices[] = {0b0100, 0b1110, 0b1000, 0b1100, 0b1001, 0b1101};
    return kChoices[mix(row << 8 | group) % (p_.a.bits == 32 ? 2 : 6)];
  }
  uint32_t term_of(uint32_t row, uint32_t stored) const {
    if (!is_sparse_) return stored;
    if (p_.a.bits == 32) return 2 * stored + (nibble(row, stored) & 3) / 2;
    const uint32_t size = form_.is_packed() ? 2 : 1, unit = stored / size;
    return (unit / 2 * 4 + (nibble(row, unit / 2) >> unit % 2 * 2 & 3)) * size + stored % size;
  }
  uint32_t stored_terms() const { return terms_ / (is_sparse_ ? 2 : 1); }
  uint32_t lane_of(uint32_t row, uint32_t part) const {
    row %= rows_;
    return uses_half_ ? row / 16 * 32 + row % 16 + p_.first_lane : part * rows_ + row;
  }

  int result(uint32_t row, uint32_t column) const {
    int sum = 0;
    for (uint32_t stored = 0; stored < stored_terms() && !(p_.is_zero && p_.is_zero(column));
         ++stored) {
      const uint32_t k = term_of(row, stored), block = k * scales_ / terms_;
      sum += small(0, row, stored) * small(1, column + shift_, k) *
             (scales_ ? scale(3, row, block) * scale(4, column, block) : 1);
    }
    return (p_.negates ? -sum : sum) +
           (p_.accumulates ? c(row, column) / (form_.after.empty() ? 1 : 4) : 0);
  }

  void describe() {
    const bool transposes = p_.layout.is_transposed;
    given_->a = p_.layout.descriptor(0);
    given_->b = p_.layout.descriptor(kStartOfB);
    given_->extra = form_.has("ws") ? p_.zero_columns : p_.first_lane;
    given_->accumulates = p_.accumulates;
    given_->descriptor = p_.m >> 4 << 24 | p_.n >> 3 << 17 | transposes << 16 |
                         (transposes && !form_.has("ts")) << 15 | p_.negates << 14 |
                         p_.b.code << 10 | p_.a.code << 7 | is_sparse_ << 2 |
                         (scales_ ? uint32_t{p_.has_k96} << 31 | p_.scale_byte << 29 |
                                        !p_.has_ue4m3 << 23 | p_.scale_byte << 4
                                  : p_.d.code << 4 | p_.selector);
  }

  template <class Byte>
  static void put_bits(Byte byte, uint32_t first, uint32_t count, uint32_t code) {
    for (uint32_t i = 0; i < count; ++i) {
      uint8_t& to = byte((first + i) / 8);
      to = (to & ~(1 << (first + i) % 8)) | (code >> i & 1) << (first + i) % 8;
    }
  }
  void put_shared(Block& block, uint32_t start, Type type, uint32_t line, uint32_t k,
                  int value) const {
    const bool is_padded = type.bits < 8 && !form_.is_packed();
    const auto byte = [&](uint32_t i) -> uint8_t& {
      return block.shared.at(start + p_.layout.position(line, i, std::max(type.bits / 8, 1U)));
    };
    put_bits(byte, is_padded ? k / 16 * 128 + k % 16 * type.bits : k * type.bits, type.bits,
             type.encode(value));
  }
  static void put_cells(Block& block, uint32_t lane, uint32_t column, uint32_t first,
                        uint32_t count, uint32_t code) {
    const auto byte = [&](uint32_t i) -> uint8_t& {
      return reinterpret_cast<uint8_t*>(&block.cells[column + i / 4][lane])[i % 4];
    };
    put_bits(byte, first, count, code);
  }
  void put_scales(Block& block, uint32_t lane, uint32_t column, uint32_t further, uint32_t what,
                  uint32_t i) const {
    for (uint32_t s = 0; s < scales_; ++s) {
      const int value = scale(what, i, s);
      const uint32_t byte = p_.scale_byte + s;
      put_cells(block, lane, column + byte / 4 * further, byte % 4 * 8, 8,
                p_.has_ue4m3 ? kE4M3.encode(value) : 127 + std::ilogb(value));
    }
  }

  void place_b(uint32_t column) {
    const uint32_t each = (p_.n + shift_) / form_.blocks();
    for (uint32_t k = 0; k < terms_; ++k)
      put_shared(given_->blocks[column / each], kStartOfB, p_.b, column % each, k,
                 small(1, column, k));
    const uint32_t own = column % columns_;
    for (Block& block : given_->blocks)
      for (uint32_t quarter = 0; quarter < 4; ++quarter)
        if (quarter * parts_ / 4 == column / columns_)
          put_scales(block, 32 * quarter + own % 32, kScalesOfB + own / 32, columns_ > 128 ? 8 : 4,
                     4, column);
  }

  void place_row(uint32_t row, uint32_t part) {
    Block& block = given_->blocks[row / rows_];
    const uint32_t lane = lane_of(row, part);
    for (uint32_t k = 0; k < stored_terms(); ++k) {
      const uint32_t bits = form_.is_packed() ? 4 : std::max(p_.a.bits, 8U);
      if (form_.has("ts")) {
        put_cells(block, lane, kA, k * bits, bits,
                  p_.a.encode(small(0, row, k)) << (bits == 8 && p_.a.bits == 4 ? 2 : 0));
      } else {
        put_shared(block, 0, p_.a, row % rows_, k, small(0, row, k));
      }
    }
    for (uint32_t group = 0; group < (p_.a.bits > 8 ? 8 : 16) && is_sparse_; ++group) {
      if (p_.a.bits > 8) {
        put_cells(block, (lane & ~8) + group / 4 * 8, kMetadata + p_.selector,
                  lane / 8 % 2 * 16 + group % 4 * 4, 4, nibble(row, group));
      } else {
        put_cells(block, lane, kMetadata, 4 * group, 4, nibble(row, group));
      }
    }
    put_scales(block, lane, kScalesOfA + row % rows_ / 32, 4, 3, row);
    for (uint32_t column = 0; column < columns_ && p_.accumulates; ++column)
      block.cells[column][lane] = p_.d.encode(c(row, part * columns_ + column));
  }

  const Form& form_;
  const Product& p_;
  const uint32_t rows_;
  const bool is_sparse_, uses_half_;
  const uint32_t parts_, columns_, terms_, scales_, shift_;
  std::unique_ptr<State> given_ = noise();
};

void expect_products(const Form& form, std::initializer_list<Product> products,
                     const char* target = "sm_100a") {
  cudaKernel_t kernel = form.kernel(target);
  for (const Product& product : products) {
    SCOPED_TRACE(form.words + " " + std::to_string(&product - products.begin()));
    Trial(form, product).run(kernel);
  }
}

constexpr Layout kSwizzled{.width = 128, .offset = 64};

TEST(TensorProduct, TakesEveryLayoutOfSharedMemory) {
  on_b200([] {
    for (const auto& [kind, type] : {std::pair("f16", kF16), {"f8f6f4", kE5M2}}) {
      const auto with = [type](uint32_t width, bool is_transposed) {
        return Product{.m = 64, .n = 48, .a = type, .b = type, .layout = {width, is_transposed}};
      };
      expect_products({kind}, {with(16, false), with(32, false), with(64, false), with(128, false),
                               with(16, true), with(32, true), with(64, true), with(128, true)});
    }
    expect_products({"tf32"},
                    {{.a = kTf32, .b = kTf32, .layout = kSwizzled},
                     {.m = 64,
                      .n = 40,
                      .a = kTf32,
                      .b = kTf32,
                      .layout = {.width = 128, .is_transposed = true, .has_wide_atoms = true}}});
  });
}

TEST(TensorProduct, TakesEveryType) {
  on_b200([] {
    expect_products({"f16"}, {{.n = 8, .a = kBf16, .b = kBf16, .accumulates = false},
                              {.d = kHalfSum, .negates = true},
                              {.m = 64, .first_lane = 16}});
    expect_products({"i8"}, {{.n = 24, .a = kS8, .b = kS8, .d = kIntegerSum}});
    for (const char* form : {"f8f6f4", "f8f6f4.ts"}) {
      expect_products({form}, {{.a = kE2M1, .b = kE3M2, .layout = kSwizzled},
                               {.m = 64, .a = kE2M3, .b = kE2M1, .d = kHalfSum, .first_lane = 16}});
    }
    expect_products({"f16.ts.ashift", ", 2"}, {{}});
  });
}

TEST(TensorProduct, SharesAPair) {
  on_b200([] {
    for (const char* form : {"f16.pair", "f16.pair.ts"})
      expect_products({form}, {{.m = 256, .layout = kSwizzled}, {.m = 128, .n = 48}});
    expect_products({"f16.pair.masked"}, {{.m = 256}});
    expect_products({"f16.pair.sp"}, {{.m = 256}, {.m = 128, .first_lane = 16}});
    expect_products({"mxf8f6f4.pair"}, {{.m = 256, .a = kE4M3, .b = kE4M3},
                                        {.m = 128, .n = 96, .a = kE4M3, .b = kE4M3}});
  });
}

TEST(TensorProduct, ScalesBlocks) {
  on_b200([] {
    expect_products({"mxf8f6f4"}, {{.n = 40, .a = kE4M3, .b = kE2M1, .scale_byte = 3}});
    expect_products({"mxf4.ts"}, {{.a = kPackedE2M1, .b = kPackedE2M1, .scale_byte = 2}});
    expect_products({"mxf4nvf4.block16"},
                    {{.a = kPackedE2M1, .b = kPackedE2M1, .has_ue4m3 = true},
                     {.a = kPackedE2M1, .b = kPackedE2M1, .accumulates = false}});
  });
  on_machine({{"SOFTWARP_GPU", "b300"}}, [] {
    const Product deep{.a = kPackedE2M1, .b = kPackedE2M1, .scale_byte = 2, .has_k96 = true};
    Product split = deep;
    split.m = 128;
    split.layout = {.width = 128, .offset = 96, .is_split = true};
    split.n = 32;
    expect_products({"mxf4"}, {deep}, "sm_103a");
    expect_products({"mxf4nvf4.block16.pair"}, {split}, "sm_103a");
  });
}

TEST(TensorProduct, SpreadsASparseA) {
  on_b200([] {
    expect_products({"f16.sp"},
                    {{.layout = kSwizzled, .selector = 1}, {.m = 64, .layout = {64, true}}});
    expect_products({"tf32.sp.ts"}, {{.a = kTf32, .b = kTf32}});
    expect_products({"i8.sp"}, {{.a = kS8, .b = kS8, .d = kIntegerSum}});
    expect_products({"mxf8f6f4.sp"}, {{.a = kE2M1, .b = kE4M3, .scale_byte = 1}});
    expect_products({"mxf4nvf4.block16.sp"},
                    {{.a = kPackedE2M1, .b = kPackedE2M1, .has_ue4m3 = true}});
  });
}

// The masks are the ISA's examples 2 and 4.
TEST(TensorProduct, KeepsWeightsStationary) {
  on_b200([] {
    constexpr uint64_t kSpans = 0x03'02'80ULL << 32;
    const auto in_example_4 = [](uint32_t column) {
      constexpr uint32_t kMasks[] = {0b1100001110000111, 0b1110000111000011, 0b0000111000011100,
                                     0b0001110000111000};
      return (kMasks[column / 16] >> column % 16 & 1) != 0;
    };
    for (const char* form : {"f16.ws", "f16.ws.ts.sp"}) {
      expect_products({form}, {{.n = 64,
                                .zero_columns = kSpans,
                                .is_zero = [](uint32_t column) { return column % 7 >= 4; }},
                               {.m = 64, .n = 64},
                               {.m = 32,
                                .n = 64,
                                .zero_columns = 2ULL << 56 | kSpans | 3ULL << 32 | 0x01020100,
                                .is_zero = in_example_4}});
    }
  });
}

}  // namespace
}  // namespace blackwell
