# tests/unit/LAYER holds the GoogleTest files of one layer. `ninja unit_LAYER` builds one program,
# and `ninja tests` all that the tests need.
add_custom_target(tests)
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true unit/*)
foreach(folder ${folders})
  get_filename_component(layer ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(unit_${layer} EXCLUDE_FROM_ALL ${sources})
  set_target_properties(unit_${layer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(unit_${layer} PRIVATE -O0)
  target_compile_definitions(unit_${layer} PRIVATE SOFTWARP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(unit_${layer} PRIVATE softwarp_${layer} cuda_headers GTest::gtest_main)
  add_dependencies(tests unit_${layer})
  add_test(NAME unit.${layer} COMMAND unit_${layer})
endforeach()
target_link_libraries(unit_profile PRIVATE softwarp_ptx)

# Each other folder with a CMakeLists.txt registers its own tests.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
