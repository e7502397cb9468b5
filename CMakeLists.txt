cmake_minimum_required(VERSION 3.25)
include(cmake/Toolchain.cmake)
project(Softwarp VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Settings.cmake)
include(cmake/Layers.cmake)
if(SOFTWARP_PORTABLE)
  include(cmake/Portable.cmake)
endif()

# Bottom layer first.
foreach(layer support arch binary ir ptx engine device check profile debug api shim libraries compiler cli
              python)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/Install.cmake)

find_package(GTest QUIET)
if(GTest_FOUND AND NOT SKBUILD)
  enable_testing()
  add_subdirectory(tests)
endif()
