softwarp_layer(check_report EXCLUDE "_main\\.cpp$" LINK softwarp_findings dw)
target_compile_options(softwarp_check_report PRIVATE -O0)

add_executable(softwarp-status-use status_use_main.cpp)
set_target_properties(softwarp-status-use PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                     ${SOFTWARP_LIBEXEC_DIR})
target_include_directories(softwarp-status-use SYSTEM PRIVATE /usr/lib/llvm-22/include)
target_compile_options(softwarp-status-use PRIVATE -O0)
target_link_libraries(softwarp-status-use PRIVATE /usr/lib/llvm-22/lib/libLLVM.so elf)
add_dependencies(softwarp_check_report softwarp-status-use)
