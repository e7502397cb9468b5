# Every form runs on the interpreter. Compiling them all takes minutes, so the JIT gets one in 16;
# README.md has the command for the rest.
add_executable(isa_check EXCLUDE_FROM_ALL isa_check.cpp)
set_target_properties(isa_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_directories(isa_check PRIVATE ${SOFTWARP_CUDA_ROOT}/lib64/stubs)
target_link_libraries(isa_check PRIVATE cuda_headers -l:libcuda.so)
set_target_properties(isa_check PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(tests isa_check)

add_test(NAME conformance.isa.interp
         COMMAND softwarp run --engine interp -- $<TARGET_FILE:isa_check> h100.vectors
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME conformance.isa.jit
         COMMAND softwarp run --engine jit -- $<TARGET_FILE:isa_check> --every 16 h100.vectors
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
if(has_avx512)
  add_test(NAME conformance.isa.interp.avx2
           COMMAND softwarp run --engine interp -- $<TARGET_FILE:isa_check> h100.vectors
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(conformance.isa.interp.avx2 PROPERTIES ENVIRONMENT SOFTWARP_ISA=avx2)
endif()
