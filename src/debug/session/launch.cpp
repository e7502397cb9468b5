#include "debug/session/launch.h"

#include <fmt/core.h>

namespace softwarp::debug {

std::string text_of(Triple index) {
  return fmt::format("({},{},{})", index[0], index[1], index[2]);
}

Message Launch::exchange(const Message& question) const {
  channel_.send(question);
  std::optional<Message> answer = channel_.receive();
  if (!answer) throw Error("The program has ended meanwhile; `continue` tells how.");
  if (const auto* refusal = std::get_if<Refusal>(&*answer)) throw Error(refusal->cause);
  return std::move(*answer);
}

const KernelCode& Launch::code() const {
  CodeCache::Library& library = cache_.libraries[{process_, info_.library}];
  if (!library.linked)
    library.linked =
        std::make_shared<LinkedCode>(ask<Sources>(Question{Question::OfSources}), cache_.types);
  return library.kernels.try_emplace(info_.kernel, library.linked, info_.kernel).first->second;
}

const std::vector<uint64_t>& Launch::variables() const {
  if (!variables_) variables_ = ask<Addresses>(Question{Question::OfAddresses}).variables;
  return *variables_;
}

Reader Launch::reader(Thread thread) const {
  return [this, thread](uint64_t address, uint64_t size) {
    return ask<Bytes>(Read{thread, address, size}).bytes;
  };
}

void Launch::write(Thread thread, uint64_t address, std::string bytes) const {
  exchange(Write{thread, address, std::move(bytes)});
}

bool Launch::has_started(uint64_t block, const Groups& groups) const {
  return cluster_of(info_.grid, info_.cluster, block) < groups.started_clusters;
}

std::string Launch::block_text(uint64_t block) const {
  return text_of(index_in(info_.grid, block));
}

std::string Launch::thread_text(uint32_t number) const {
  return text_of(index_in(info_.block, number));
}

std::string Launch::describe(Thread thread) const {
  return fmt::format("block {}, thread {}", block_text(thread.block), thread_text(thread.number));
}

}  // namespace softwarp::debug
