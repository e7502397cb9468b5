add_test(NAME profile.commands COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_profile.py)
add_test(NAME profile.nsight COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_nsight.py)
set_tests_properties(
  profile.commands profile.nsight PROPERTIES ENVIRONMENT
  "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
