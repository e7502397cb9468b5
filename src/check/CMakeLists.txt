# The checker lives in the user's process and writes journals. The command line reads those, and
# makes the reports.
softwarp_layer(check EXCLUDE "^(report/|finding)" LINK softwarp_device softwarp_findings)
add_library(softwarp_findings STATIC finding.cpp)
target_link_libraries(softwarp_findings PUBLIC softwarp_support)

# These run for every warp-wide access.
set_source_files_properties(
  history.cpp written_bytes.cpp kernel/block_checker.cpp kernel/block_order.cpp kernel/bounds.cpp
  kernel/convergence.cpp kernel/launch_checker.cpp kernel/provenance.cpp kernel/quick_runs.cpp
  kernel/races.cpp kernel/undefined.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-march=x86-64-v3")
set_source_files_properties(finding.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(report)
