# Random kernels, drawn from the table of operations, must give the same bits on every engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(differential_test EXCLUDE_FROM_ALL ${sources})
set_target_properties(differential_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(differential_test PRIVATE softwarp_engine GTest::gtest_main)
add_dependencies(differential_test softwarp-jit)
add_dependencies(tests differential_test)
add_test(NAME differential COMMAND differential_test)

# Other seeds, with both engines kept from AVX-512.
add_test(NAME differential.avx2 COMMAND differential_test --gtest_filter=*AllWaysAgree*)
set_tests_properties(differential.avx2 PROPERTIES ENVIRONMENT "SOFTWARP_ISA=avx2;FUZZ_FIRST=1000")
