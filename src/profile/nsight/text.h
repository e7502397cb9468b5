// Names and numbers as NVIDIA's profilers print them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softwarp::profile::nsight {

using Row = std::vector<std::string>;

// "void scale<2>(const float *, int)"
std::string kernel_name(const std::string& symbol);

// "1,234.50"
std::string grouped(double value, int decimals);

// With its line end. Without `quotes_all`, only fields that need it are quoted.
std::string csv_line(const Row& fields, bool quotes_all);

std::vector<size_t> column_widths(const std::vector<Row>& rows);

}  // namespace softwarp::profile::nsight
