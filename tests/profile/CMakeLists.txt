add_test(NAME profile.commands COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_profile.py)
set_tests_properties(
  profile.commands PROPERTIES ENVIRONMENT
  "BUILD=${PROJECT_BINARY_DIR};TOOLKIT=${SOFTWARP_CUDA_ROOT};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
