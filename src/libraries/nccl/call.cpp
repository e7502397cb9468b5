#include "libraries/nccl/call.h"

#include <fmt/core.h>

namespace softwarp::libraries::nccl {

const DataType& data_type(int number) {
  static constexpr DataType kTypes[] = {{"ncclInt8", CUDA_R_8I},
                                        {"ncclUint8", CUDA_R_8U},
                                        {"ncclInt32", CUDA_R_32I},
                                        {"ncclUint32", CUDA_R_32U},
                                        {"ncclInt64", CUDA_R_64I},
                                        {"ncclUint64", CUDA_R_64U},
                                        {"ncclFloat16", CUDA_R_16F},
                                        {"ncclFloat32", CUDA_R_32F},
                                        {"ncclFloat64", CUDA_R_64F},
                                        {"ncclBfloat16", CUDA_R_16BF},
                                        {"ncclFloat8e4m3", CUDA_R_8F_E4M3},
                                        {"ncclFloat8e5m2", CUDA_R_8F_E5M2}};
  if (number < 0 || number >= std::ssize(kTypes))
    refuse(fmt::format("{} is no ncclDataType_t", number));
  return kTypes[number];
}

bool Signature::has_root() const {
  return kind == Kind::Reduce || kind == Kind::Broadcast || kind == Kind::Gather ||
         kind == Kind::Scatter;
}

// What is only moved is moved as bytes.
bool Signature::agrees_with(const Signature& other) const {
  return kind == other.kind && peer == other.peer && bytes() == other.bytes() &&
         (!reduces() || (type == other.type && reduction == other.reduction));
}

std::string Signature::describe() const {
  static constexpr const char* kKinds[] = {"AllReduce", "Reduce",   "ReduceScatter", "Broadcast",
                                           "AllGather", "AlltoAll", "Gather",        "Scatter",
                                           "Send",      "Recv"};
  static constexpr const char* kReductions[] = {"ncclSum", "ncclProd", "ncclMax",
                                                "ncclMin", "ncclAvg",  "a PreMulSum"};
  std::string text =
      fmt::format("nccl{}({} x {}", kKinds[static_cast<int>(kind)], count, data_type(type).name);
  if (reduces()) text += fmt::format(", {}", kReductions[static_cast<int>(reduction)]);
  if (has_root()) text += fmt::format(", root {}", peer);
  if (!is_collective()) text += fmt::format(", peer {}", peer);
  return text + ")";
}

int Call::pieces_sent(int rank, int ranks) const {
  switch (signature.kind) {
    case Kind::ReduceScatter:
    case Kind::AlltoAll:
      return ranks;
    case Kind::Broadcast:
      return rank == signature.peer;
    case Kind::Scatter:
      return rank == signature.peer ? ranks : 0;
    case Kind::Recv:
      return 0;
    default:
      return 1;
  }
}

int Call::pieces_received(int rank, int ranks) const {
  switch (signature.kind) {
    case Kind::AllGather:
    case Kind::AlltoAll:
      return ranks;
    case Kind::Reduce:
      return rank == signature.peer;
    case Kind::Gather:
      return rank == signature.peer ? ranks : 0;
    case Kind::Send:
      return 0;
    default:
      return 1;
  }
}

}  // namespace softwarp::libraries::nccl
