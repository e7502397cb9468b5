// What intrinsics need of the device. One object serves one launch, from many threads at once.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/launch.h"

namespace softwarp::engine {

struct WarpCall;
struct Texture;  // a texture or surface object, as the texture intrinsics define it

class Services {
 public:
  virtual ~Services() = default;

  // The text of one printf call, or of a failed assertion. The host prints it when it next waits.
  virtual void print(std::string_view text) = 0;
  virtual void print_assertion(std::string_view text) = 0;

  // The device heap. `allocate` gives 0 when it is full, `release` false for a bad address.
  virtual uint64_t allocate(uint64_t size, uint64_t alignment) = 0;
  virtual bool release(uint64_t address) = 0;

  // Nothing if the handle is neither a living object's nor the address of a reference.
  virtual const Texture* texture(uint64_t /*handle*/) { return nullptr; }

  // The `index`-th memory that is bound at a multicast address; 0 after the last, and for any other
  // address. The addresses of one page of the host have the same members.
  virtual uint64_t multicast_member(uint64_t /*address*/, uint32_t /*index*/) { return 0; }

  // The launch's blocks seem to wait for something outside it. Called again and again.
  virtual void stalled() {}

  // One lane's call of the device runtime (ir/runtime_calls.inc). Gives the function's result.
  virtual uint64_t call_runtime(const WarpCall& call, uint32_t lane) = 0;
};

}  // namespace softwarp::engine
