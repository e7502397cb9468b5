foreach(name loading observers docs nccl operands)
  add_test(NAME libraries.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(libraries.${name} PROPERTIES ENVIRONMENT
    "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endforeach()

foreach(library cublas cublasLt cusolver)
  add_test(NAME libraries.sweep.${library}
           COMMAND softwarp run -- python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/sweep/sweep.py ${library}
                   ${SOFTWARP_CUDA_ROOT}/include)
endforeach()
