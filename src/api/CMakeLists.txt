# The core library holds all the code. It is never unloaded, because its threads outlive calls.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(FILTER sources EXCLUDE REGEX "^(exports|management)/")
add_library(softwarp_core SHARED ${sources})
target_link_libraries(softwarp_core PRIVATE softwarp_device)
foreach(layer check profile_recorder debug_agent)
  if(TARGET softwarp_${layer})
    target_link_libraries(softwarp_core PRIVATE softwarp_${layer})
  endif()
endforeach()
file(CONFIGURE OUTPUT core.map CONTENT "{ global: softwarp_*; extern \"C++\" {
  softwarp::api::services::*; softwarp::device::HandleTable::*; }; local: *; };\n")
target_link_options(softwarp_core PRIVATE -static-libstdc++ -Wl,--as-needed -Wl,-z,nodelete
                    -Wl,--version-script=${CMAKE_CURRENT_BINARY_DIR}/core.map)
if(NOT SOFTWARP_SANITIZE)
  target_link_options(softwarp_core PRIVATE -Wl,-z,defs)
endif()

# A library with NVIDIA's name and symbols, each of which jumps into the core.
function(softwarp_thin_library target name version source)
  add_library(${target} SHARED ${source})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE softwarp_core)
  target_link_options(${target} PRIVATE -nostdlib++ -Wl,-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                                             BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endfunction()

softwarp_thin_library(softwarp_driver cuda 1 exports/driver.cpp)
foreach(major 12 13)
  softwarp_thin_library(softwarp_runtime${major} cudart ${major} exports/runtime.cpp)
  target_compile_definitions(softwarp_runtime${major} PRIVATE SOFTWARP_RUNTIME_MAJOR=${major})
  file(CONFIGURE OUTPUT runtime${major}.map
       CONTENT "libcudart.so.${major} { global: cuda*; __cuda*; local: *; };\n")
  target_link_options(softwarp_runtime${major} PRIVATE
                      -Wl,--version-script=${CMAKE_CURRENT_BINARY_DIR}/runtime${major}.map)
endforeach()

add_library(softwarp_pools MODULE exports/nvtx.cpp)
target_link_libraries(softwarp_pools PRIVATE softwarp_core)
target_link_options(softwarp_pools PRIVATE -nostdlib++ -Wl,-z,nodelete)
set_target_properties(softwarp_pools PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

# Some clients open the libraries by their plain names.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libcuda.so.1 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcuda.so SYMBOLIC)
file(CREATE_LINK libcudart.so.13 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcudart.so SYMBOLIC)

add_subdirectory(management)

add_custom_target(cuda_libraries DEPENDS softwarp_driver softwarp_runtime12 softwarp_runtime13
                                         softwarp_pools)
