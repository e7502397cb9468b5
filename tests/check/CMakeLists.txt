foreach(test scenarios:test_check.py sanitizer:test_sanitizer.py)
  string(REPLACE ":" ";" test ${test})
  list(POP_FRONT test name script)
  add_test(NAME check.${name}
           COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:softwarp>
                   ${SOFTWARP_CUDA_ROOT}/bin/nvcc ${CMAKE_CURRENT_BINARY_DIR}/cases)
endforeach()
