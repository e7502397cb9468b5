// Pages, and files in memory that other processes can map.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace softwarp::host {

enum class PageAdvice : std::uint8_t {
  Huge,
  Small,
  NotInCoreFiles,
  NotInChildren,
  DiscardPrivate,  // they become zeros, and cost nothing until they are touched again
  DiscardShared,
};

void advise_pages(void* start, std::uint64_t size, PageAdvice advice);

// For each of `count` pages from number `first` on. Empty if the system does not say.
std::vector<bool> touched_pages(std::uint64_t first, std::uint64_t count);

// A descriptor, or -1.
int create_memory_file(const std::string& name);

// A path that opens what a process's descriptor stands for. Process 0 is this one.
std::string path_of_descriptor(int descriptor, int process = 0);

// Nothing unless such a path leads to a memory file.
std::optional<std::string> name_of_memory_file(const std::string& path);

}  // namespace softwarp::host
