find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
function(ask_llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND ${answer})
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm_config(llvm --prefix)
ask_llvm_config(object_libraries --link-static --libfiles object)

softwarp_layer(compiler EXCLUDE "^(main\\.cpp$|helper/|passes/)"
               LINK softwarp_binary ${object_libraries} z zstd ${CMAKE_DL_LIBS})
target_include_directories(softwarp_compiler SYSTEM PRIVATE ${llvm}/include)
set_source_files_properties(plan/toolchain.cpp PROPERTIES COMPILE_DEFINITIONS
                                                          SOFTWARP_LLVM_BINARIES="${llvm}/bin")

# Clang's headers must be installed to compile anything, and their package brings these two libraries.
# A static helper would start a little sooner, and add over 100 MB to ours.
file(GLOB_RECURSE helper_sources CONFIGURE_DEPENDS helper/*.cpp passes/*.cpp)
add_executable(softwarp-clang ${helper_sources})
set_target_properties(softwarp-clang PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR}
                                                SKIP_BUILD_RPATH ON)
target_include_directories(softwarp-clang PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(softwarp-clang SYSTEM PRIVATE ${llvm}/include)
target_compile_definitions(softwarp-clang PRIVATE NDEBUG)
target_compile_options(softwarp-clang PRIVATE -fno-exceptions)
target_link_libraries(softwarp-clang PRIVATE ${llvm}/lib/libclang-cpp.so ${llvm}/lib/libLLVM.so)

add_executable(softwarp-nvcc main.cpp)
target_link_libraries(softwarp-nvcc PRIVATE softwarp_compiler)
add_dependencies(softwarp-nvcc softwarp-clang)

# The headers that are included before every .cu file.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h include/*.hpp)
foreach(header ${headers})
  configure_file(${header} ${SOFTWARP_SHARE_DIR}/${header} COPYONLY)
endforeach()
