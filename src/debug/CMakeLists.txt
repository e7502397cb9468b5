# The agent lives in the user's process. All that knows the source is in the command line's.
softwarp_layer(debug EXCLUDE "^(agent|wire)/" LINK softwarp_debug_wire softwarp_binary dw edit)
target_compile_options(softwarp_debug PRIVATE -O0)

file(GLOB wire CONFIGURE_DEPENDS wire/*.cpp)
add_library(softwarp_debug_wire STATIC ${wire})
target_link_libraries(softwarp_debug_wire PUBLIC softwarp_ptx)
set_source_files_properties(wire/channel.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB agent CONFIGURE_DEPENDS agent/*.cpp)
add_library(softwarp_debug_agent STATIC ${agent})
target_link_libraries(softwarp_debug_agent PUBLIC softwarp_debug_wire softwarp_device)

configure_file(cuda-gdb ${SOFTWARP_LIBEXEC_DIR}/bin/cuda-gdb COPYONLY)
foreach(file package.json adapter.sh)
  configure_file(vscode/${file} ${SOFTWARP_SHARE_DIR}/vscode/${file} COPYONLY)
endforeach()
