softwarp_layer(check_report EXCLUDE "_main\\.cpp$" LINK softwarp_findings dw)
target_compile_options(softwarp_check_report PRIVATE -O0)

# LLVM is linked statically, so that an installation does not need it.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles x86desc x86disassembler
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND ${llvm_libraries})

add_executable(softwarp-status-use status_use_main.cpp)
set_target_properties(softwarp-status-use PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                     ${SOFTWARP_LIBEXEC_DIR})
target_include_directories(softwarp-status-use SYSTEM PRIVATE ${llvm_headers})
target_compile_options(softwarp-status-use PRIVATE -O0)
target_link_libraries(softwarp-status-use PRIVATE ${llvm_libraries} elf z zstd)
target_link_options(softwarp-status-use PRIVATE -no-pie -Wl,--gc-sections)
add_dependencies(softwarp_check_report softwarp-status-use)
