// The sections and sets of Nsight Compute that `ncu` can fill, with the rows that it has of each.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::profile::nsight {

struct Section {
  struct Item {
    std::string_view label;
    std::string_view metric;
  };

  std::string_view id;
  std::string_view title;
  std::string_view sets;  // that hold it, between commas
  std::vector<Item> items;
  std::vector<std::string_view> advice;  // the kinds that it shows
};

std::span<const Section> sections();
// Null if there is none. Advice whose section is not shown goes to the first that is.
const Section* find_section(std::string_view id);

// The ids of these sections, and of those in these sets, in the order of printing. Throws
// std::runtime_error for one that is missing.
std::vector<std::string> choose_sections(const std::vector<std::string>& ids,
                                         const std::vector<std::string>& sets);

}  // namespace softwarp::profile::nsight
