# The programs are built once, with both compilers. The DAP client comes from PyPI.
add_test(NAME debug.prepare COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/programs.py)
set_tests_properties(debug.prepare PROPERTIES FIXTURES_SETUP debug_programs)
foreach(name commands terminal dap)
  add_test(NAME debug.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(debug.${name} PROPERTIES FIXTURES_REQUIRED debug_programs)
endforeach()
set_tests_properties(debug.prepare debug.commands debug.terminal debug.dap PROPERTIES ENVIRONMENT
                     "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT}")
