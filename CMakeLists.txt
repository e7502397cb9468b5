cmake_minimum_required(VERSION 3.25)
if(NOT DEFINED CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
project(Softwarp VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Settings.cmake)
include(cmake/Layers.cmake)

# Bottom layer first.
foreach(layer support arch binary ir ptx engine device check profile api shim libraries compiler cli
              python)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/Install.cmake)

find_package(GTest QUIET)
if(GTest_FOUND)
  enable_testing()
  add_subdirectory(tests)
endif()
