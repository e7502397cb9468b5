# Tests of the CUDA libraries from outside, for what one H100 could not record: other GPUs, several
# of them, managed memory, runtime 12, and life in another program's process.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(api_tests EXCLUDE_FROM_ALL ${sources})
set_target_properties(api_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_options(api_tests PRIVATE -O0)
target_include_directories(api_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(api_tests PRIVATE LIBRARY_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_link_libraries(api_tests PRIVATE softwarp_driver softwarp_runtime13 cuda_headers
                                        GTest::gtest_main)
# DT_RPATH, so that no NVIDIA library on LD_LIBRARY_PATH comes first.
target_link_options(api_tests PRIVATE -Wl,--disable-new-dtags)
add_dependencies(api_tests softwarp_runtime12)
add_dependencies(tests api_tests)

foreach(engine interp jit)
  add_test(NAME api.${engine} COMMAND api_tests)
  set_tests_properties(api.${engine} PROPERTIES ENVIRONMENT SOFTWARP_ENGINE=${engine})
endforeach()

foreach(name docs programs)
  add_test(NAME api.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(api.${name} PROPERTIES ENVIRONMENT
    "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endforeach()
