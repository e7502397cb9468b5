set(variables BUILD=${PROJECT_BINARY_DIR} TOOLKIT=${SOFTWARP_CUDA_ROOT}
              PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
foreach(name package source_lines)
  add_test(NAME python.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT "${variables}")
endforeach()

# tests/pytorch makes this environment.
set(venv ${PROJECT_BINARY_DIR}/pytorch)
list(APPEND variables PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${venv}/bytecode
     TRITON_CACHE_DIR=${venv}/triton OMP_NUM_THREADS=1)
set(paths LD_LIBRARY_PATH=path_list_append:${SOFTWARP_CUDA_ROOT}/lib
          LD_LIBRARY_PATH=path_list_append:${SOFTWARP_CUDA_ROOT}/lib64)
foreach(name tools with_torch)
  add_test(NAME python.${name} COMMAND ${venv}/bin/python ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(python.${name} PROPERTIES FIXTURES_REQUIRED pytorch ENVIRONMENT "${variables}"
                                                 ENVIRONMENT_MODIFICATION "${paths}")
endforeach()
