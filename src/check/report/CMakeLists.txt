softwarp_layer(check_report EXCLUDE "_main\\.cpp$" LINK softwarp_findings dw)
target_compile_options(softwarp_check_report PRIVATE -O0)

add_executable(softwarp-status-use status_use_main.cpp)
softwarp_llvm_helper(softwarp-status-use x86desc x86disassembler)
target_compile_options(softwarp-status-use PRIVATE -O0)
target_link_libraries(softwarp-status-use PRIVATE elf)
add_dependencies(softwarp_check_report softwarp-status-use)

add_executable(softwarp-lines lines_main.cpp)
set_target_properties(softwarp-lines PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR})
target_link_libraries(softwarp-lines PRIVATE softwarp_check_report)
