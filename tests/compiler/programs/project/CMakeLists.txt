cmake_minimum_required(VERSION 3.25)
project(Sample LANGUAGES CXX CUDA)

add_library(scale STATIC scale.cu)
add_executable(sample main.cpp kernel.cu)
target_link_libraries(sample PRIVATE scale)
target_include_directories(sample PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
set_target_properties(scale sample PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
