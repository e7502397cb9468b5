# With the JIT, a launch of any size goes through the screen first.
foreach(engine interp jit)
  add_test(NAME conformance.bugs.${engine}
           COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/../score.py check
                   ${CMAKE_CURRENT_SOURCE_DIR} --softwarp $<TARGET_FILE:softwarp>
                   --build-dir ${CMAKE_CURRENT_BINARY_DIR}/cases)
  set_tests_properties(
    conformance.bugs.${engine}
    PROPERTIES RUN_SERIAL ON ENVIRONMENT SOFTWARP_ENGINE=${engine} ENVIRONMENT_MODIFICATION
               PATH=path_list_prepend:${SOFTWARP_CUDA_ROOT}/bin)
endforeach()
