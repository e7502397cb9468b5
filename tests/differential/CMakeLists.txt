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

# Quick code is for AVX2 on any host, but where that has AVX-512 it leaves some operations to the runtime.
add_test(NAME differential.quick_avx512 COMMAND differential_test --gtest_filter=*QuickCodeAgrees*)
set_tests_properties(differential.quick_avx512 PROPERTIES
                     ENVIRONMENT "SOFTWARP_JIT_CPU=x86-64-v4;FUZZ_FIRST=2000;FUZZ_COUNT=150")
