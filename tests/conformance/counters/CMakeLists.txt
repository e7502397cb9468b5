add_test(NAME conformance.counters
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/../score.py profile
                 ${CMAKE_CURRENT_SOURCE_DIR} --softwarp $<TARGET_FILE:softwarp>
                 --build-dir ${CMAKE_CURRENT_BINARY_DIR}/cases)
set_tests_properties(conformance.counters PROPERTIES ENVIRONMENT_MODIFICATION
                     "PATH=path_list_prepend:${SOFTWARP_CUDA_ROOT}/bin")
