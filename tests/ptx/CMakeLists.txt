add_executable(ptx_programs EXCLUDE_FROM_ALL programs_test.cpp)
set_target_properties(ptx_programs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_options(ptx_programs PRIVATE -O0)
target_compile_definitions(ptx_programs PRIVATE PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
target_link_libraries(ptx_programs PRIVATE softwarp_ptx softwarp_engine GTest::gtest_main)
add_dependencies(tests ptx_programs)
foreach(engine interp jit)
  add_test(NAME ptx.programs.${engine} COMMAND ptx_programs)
  set_tests_properties(ptx.programs.${engine} PROPERTIES ENVIRONMENT SOFTWARP_ENGINE=${engine})
endforeach()

add_executable(ptx_verdicts EXCLUDE_FROM_ALL verdicts/load_each.cpp)
set_target_properties(ptx_verdicts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(ptx_verdicts PRIVATE softwarp_ptx)
add_dependencies(tests ptx_verdicts)
add_test(NAME ptx.verdicts
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/verdicts/compare.py $<TARGET_FILE:ptx_verdicts>)

add_test(NAME ptx.loading COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_loading.py)
set_tests_properties(ptx.loading PROPERTIES ENVIRONMENT
  "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")

# Whole programs: the device runtime's calls, and debug builds, which inline nothing.
set(conformance ${PROJECT_SOURCE_DIR}/tests/conformance)
set(runner ${conformance}/run.py --build-dir ${CMAKE_CURRENT_BINARY_DIR}/cases)
set(nvcc "\"${SOFTWARP_CUDA_ROOT}/bin/nvcc\"")
foreach(engine interp jit)
  set(launcher --launcher "\"$<TARGET_FILE:softwarp>\" run --engine ${engine} --")
  add_test(NAME ptx.device_runtime.${engine}
           COMMAND ${runner} --nvcc ${nvcc} ${launcher} ${CMAKE_CURRENT_SOURCE_DIR}/device_runtime.cu)
  add_test(NAME ptx.debug_builds.${engine}
           COMMAND ${runner} --nvcc "${nvcc} -G" ${launcher} ${conformance}/simt/calls.cu
                   ${conformance}/simt/indirect_calls.cu ${conformance}/simt/barrier_in_call.cu)
  set_tests_properties(ptx.device_runtime.${engine} ptx.debug_builds.${engine}
                       PROPERTIES RESOURCE_LOCK ptx_cases)
endforeach()
