foreach(name run paths inspect install clients verdicts layers)
  add_test(NAME cli.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT
                       "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT}")
endforeach()
