# Compiler settings and output folders. The build tree has the shape of an installed one.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/softwarp)
set(SOFTWARP_LIBEXEC_DIR ${PROJECT_BINARY_DIR}/libexec/softwarp)
set(SOFTWARP_SHARE_DIR ${PROJECT_BINARY_DIR}/share/softwarp)

set(SOFTWARP_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as thread")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Layers with inner loops raise this to -O2; elsewhere that only slows the build.
add_compile_options(-O1 -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld -Wl,--gc-sections)
if(SOFTWARP_SANITIZE)
  add_compile_options(-fsanitize=${SOFTWARP_SANITIZE} -gline-tables-only)
  add_link_options(-fsanitize=${SOFTWARP_SANITIZE})
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${SOFTWARP_CUDA_ROOT}/include)
