add_test(NAME compiler.driver
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/driver_test.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(compiler.driver PROPERTIES ENVIRONMENT
                     "CUDA_HOME=${SOFTWARP_CUDA_ROOT};SOFTWARP_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
