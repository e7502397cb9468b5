# softwarp_layer(NAME [EXCLUDE regex] [LINK libraries...])
# Makes the static library softwarp_NAME from the sources under the current folder.
function(softwarp_layer name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  add_library(softwarp_${name} STATIC ${sources})
  target_include_directories(softwarp_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(softwarp_${name} PUBLIC ${ARG_LINK})
endfunction()

# softwarp_llvm_helper(TARGET components...)
# Makes an executable one of libexec/, with these parts of LLVM. They are linked statically: it
# starts several times faster that way, and does not need LLVM's libraries to be installed.
function(softwarp_llvm_helper target)
  ask_llvm_config(libraries --link-static --libfiles ${ARGN})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${LLVM_PREFIX}/include)
  target_link_libraries(${target} PRIVATE ${libraries} z zstd softwarp_support)
  target_link_options(${target} PRIVATE -no-pie -Wl,--wrap=arc4random)
endfunction()
