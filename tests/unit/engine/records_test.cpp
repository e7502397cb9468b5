// Compiled code joins the stores that fill a record for each thread.
#include <gtest/gtest.h>

#include "harness.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;

// Rows of records lie `pitch` records apart. The fields are stored last to first.
Kernel filling(uint32_t fields, uint32_t size, uint32_t pitch) {
  Kernel kernel;
  Builder b(kernel);
  const Value number =
      b.add(b.mul(b.special(Special::ThreadY), imm32(pitch)), b.special(Special::ThreadX));
  const Value record =
      b.add(buffer_address(b), b.mul(b.widen(number), imm64(uint64_t{fields} * size)));
  for (uint32_t field = fields; field-- > 0;) {
    const Value word = b.mul(b.add(number, imm32(field << 8)), imm32(0x9e3779b1 + 2 * field));
    b.store(size, {Space::Global, record, 8192 + int64_t{field} * size},
            size == 8 ? b.join_halves(word, number) : word);
  }
  b.emit(Op::Exit, Type::U32, {}, {});
  return kernel;
}

TEST(Records, EachFieldComesToItsPlace) {
  for (uint32_t fields = 2; fields <= 8; ++fields)
    for (const uint32_t size : {1, 2, 4, 8}) {
      const Dim3 block = fields * size % 3 == 0 ? Dim3{16, 4} : Dim3{64};
      const Kernel kernel = filling(fields, size, 19);
      Buffer wanted(8192), got(8192);
      ASSERT_FALSE(launch(kernel, Way::Interpreter, {1}, block, wanted));
      ASSERT_FALSE(launch(kernel, Way::Jit, {1}, block, got));
      EXPECT_TRUE(got.words == wanted.words) << fields << " of " << size << " bytes";
    }
}

}  // namespace
}  // namespace softwarp::engine::testing
