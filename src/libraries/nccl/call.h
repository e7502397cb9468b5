// One rank's part in a collective, or a send or a receive.
#pragma once

#include <string>

#include "libraries/common/job.h"
#include "libraries/nccl/library.h"

namespace softwarp::libraries::nccl {

enum class Kind : uint8_t {
  AllReduce,
  Reduce,
  ReduceScatter,
  Broadcast,
  AllGather,
  AlltoAll,
  Gather,
  Scatter,
  Send,
  Recv,
};

// As ncclRedOp_t, where each operator of the program's own has a higher number.
enum class Reduction : uint8_t { Sum, Product, Max, Min, Average, PreMulSum };

struct DataType {
  const char* name;
  cudaDataType type;
};
// Fails unless there is such an ncclDataType_t.
const DataType& data_type(int number);

// What the ranks have to agree on. Other processes read it.
struct Signature {
  bool is_collective() const { return kind < Kind::Send; }
  bool reduces() const { return kind <= Kind::ReduceScatter; }
  bool has_root() const;
  int64_t bytes() const { return count * size_of(data_type(type).type); }
  bool agrees_with(const Signature& other) const;
  std::string describe() const;

  Kind kind;
  Reduction reduction = Reduction::Sum;
  int type = 0;
  int peer = 0;  // or the root
  int64_t count = 0;
};

// The factor of a PreMulSum.
struct Factor {
  const void* get() const { return device != nullptr ? device : &bits; }

  int type = 0;
  uint64_t bits = 0;
  const void* device = nullptr;
};

struct Call {
  // How many pieces of `signature.count` elements each buffer of this rank has.
  int pieces_sent(int rank, int ranks) const;
  int pieces_received(int rank, int ranks) const;

  Signature signature;
  const std::byte* from;
  std::byte* to;
  Factor factor;
};

}  // namespace softwarp::libraries::nccl
