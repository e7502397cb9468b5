// A message travels as its length and then as CBOR.
#include "debug/wire/channel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "support/host/pages.h"

namespace softwarp::debug {

#define SOFTWARP_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE
SOFTWARP_FIELDS(Scalar, kind, size)
SOFTWARP_FIELDS(Term, op, type, bits, operands)
SOFTWARP_FIELDS(Thread, block, number)
SOFTWARP_FIELDS(Site, id, pcs, condition, is_bound, thread, watches_value)
SOFTWARP_FIELDS(Watch, id, address, size, owner, on_read, on_write)
SOFTWARP_FIELDS(Hello, process, takes_interrupts)
SOFTWARP_FIELDS(Launching, library, kernel, name, grid_id, grid, block, cluster,
                dynamic_shared_size)
SOFTWARP_FIELDS(Hit, id, lanes, writes, earlier, later, error)
SOFTWARP_FIELDS(Stop, reason, time, thread, lanes, hits, findings, message, has_diverged)
SOFTWARP_FIELDS(Sources::Module, name, options, text, is_assembled)
SOFTWARP_FIELDS(Sources, modules, is_whole_program, provided)
SOFTWARP_FIELDS(Addresses, variables)
SOFTWARP_FIELDS(Bytes, bytes)
SOFTWARP_FIELDS(Activation, origin, saved)
SOFTWARP_FIELDS(Stack, pc, activations)
SOFTWARP_FIELDS(Group, first, lanes, pc, state, barrier)
SOFTWARP_FIELDS(Groups, groups, started_clusters)
SOFTWARP_FIELDS(Refusal, cause)
SOFTWARP_FIELDS(Question, topic, thread)
SOFTWARP_FIELDS(Read, thread, address, size)
SOFTWARP_FIELDS(Write, thread, address, bytes)
SOFTWARP_FIELDS(Resume, sites, watches, goes_back, stops_at_findings, stops_at_end, follows_thread,
                thread)
SOFTWARP_FIELDS(Seek, time)

namespace {

using nlohmann::json;

template <size_t kIndex = 0>
std::optional<Message> decode(size_t index, const json& fields) {
  if constexpr (kIndex == std::variant_size_v<Message>) {
    return std::nullopt;
  } else {
    using Kind = std::variant_alternative_t<kIndex, Message>;
    if (index != kIndex) return decode<kIndex + 1>(index, fields);
    if constexpr (std::is_empty_v<Kind>)
      return Kind();
    else
      return fields.get<Kind>();
  }
}

// The path of a socket is short, so it goes through a descriptor of the folder.
int open_socket(const std::string& folder, int (*attach)(int, const sockaddr*, socklen_t)) {
  const int place = open(folder.c_str(), O_PATH | O_CLOEXEC);
  const int result = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  (host::path_of_descriptor(place) + "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  const bool has_failed = TEMP_FAILURE_RETRY(attach(result, reinterpret_cast<sockaddr*>(&address),
                                                    sizeof address)) != 0;
  const int error = errno;
  close(place);
  if (!has_failed) return result;
  close(result);
  throw std::system_error(error, std::generic_category(), "the debugger's socket in " + folder);
}

bool receive_all(int descriptor, void* to, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(recv(descriptor, static_cast<char*>(to) + done, size - done, 0));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

Channel Channel::listen_in(const std::string& folder) {
  Channel channel(open_socket(folder, bind));
  listen(channel.descriptor_, SOMAXCONN);
  return channel;
}

Channel Channel::connect_to(const std::string& folder) {
  return Channel(open_socket(folder, connect));
}

Channel Channel::accept() const {
  return Channel(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
}

Channel::~Channel() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Channel::send(const Message& message) const {
  const auto encode = []<class Kind>(const Kind& kind) {
    if constexpr (std::is_empty_v<Kind>)
      return json();
    else
      return json(kind);
  };
  std::string bytes(sizeof(uint64_t), 0);
  json::to_cbor(json::array({message.index(), std::visit(encode, message)}), bytes);
  bytes.replace(0, sizeof(uint64_t), bytes_from(kAddress, bytes.size() - sizeof(uint64_t)));
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) return;
    rest.remove_prefix(count);
  }
}

std::optional<Message> Channel::receive() const {
  uint64_t size = 0;
  if (!receive_all(descriptor_, &size, sizeof size)) return std::nullopt;
  std::string bytes(size, 0);
  if (!receive_all(descriptor_, bytes.data(), size)) return std::nullopt;
  const json pair = json::from_cbor(bytes);
  return decode(pair.at(0), pair.at(1));
}

}  // namespace softwarp::debug
