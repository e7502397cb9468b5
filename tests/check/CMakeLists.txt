add_test(NAME check.scenarios
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_check.py $<TARGET_FILE:softwarp>
                 ${SOFTWARP_CUDA_ROOT}/bin/nvcc ${CMAKE_CURRENT_BINARY_DIR}/cases)
