softwarp_layer(cli EXCLUDE "^main\\.cpp$" LINK softwarp_binary softwarp_ptx softwarp_check_report
               softwarp_profile softwarp_debug softwarp_compiler)
# These libraries take long to optimise, and run once.
set_source_files_properties(parse.cpp advice/json.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(softwarp main.cpp)
target_link_libraries(softwarp PRIVATE softwarp_cli)
target_link_options(softwarp PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed)
add_dependencies(softwarp softwarp_shim softwarp_io softwarp_nvtx softwarp-lines)
foreach(tool compute-sanitizer ncu nv-nsight-cu-cli nsys)
  configure_file(stand_ins/script.in ${SOFTWARP_LIBEXEC_DIR}/bin/${tool} @ONLY)
endforeach()
