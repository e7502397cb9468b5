# The checker lives in the user's process and writes journals. The command line reads those, and
# makes the reports.
softwarp_layer(check EXCLUDE "^(report/|finding|settings|kernel/rules/)"
               LINK softwarp_device softwarp_findings)
add_library(softwarp_findings STATIC finding.cpp settings.cpp)
target_link_libraries(softwarp_findings PUBLIC softwarp_support)

# Nothing names a rule, so a linker would leave it in an archive.
file(GLOB rules CONFIGURE_DEPENDS kernel/rules/*.cpp)
add_library(softwarp_rules OBJECT ${rules})
target_link_libraries(softwarp_rules PRIVATE softwarp_device)
target_link_libraries(softwarp_check INTERFACE $<TARGET_OBJECTS:softwarp_rules>)

# These run for every warp-wide access.
set_source_files_properties(
  byte_set.cpp history.cpp vector_clock.cpp written_bytes.cpp kernel/block_checker.cpp
  kernel/launch_checker.cpp kernel/dry_run/box.cpp kernel/dry_run/byte_ranges.cpp
  kernel/dry_run/dry_run.cpp kernel/screen/gathers.cpp kernel/screen/imprint.cpp
  kernel/memory/pointer_tracker.cpp kernel/order/block_order.cpp kernel/order/quick_runs.cpp
  kernel/order/release_graph.cpp
  kernel/screen/block_screen.cpp kernel/screen/footprint.cpp kernel/screen/global_screen.cpp
  kernel/rules/races.cpp kernel/rules/uninitialized.cpp kernel/rules/warp_masks.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-march=x86-64-v3")
set_source_files_properties(finding.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(report)
