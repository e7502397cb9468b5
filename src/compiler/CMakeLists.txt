ask_llvm_config(object_libraries --link-static --libfiles object)

softwarp_layer(compiler EXCLUDE "^(main\\.cpp$|helper/|passes/)"
               LINK softwarp_binary ${object_libraries} z zstd ${CMAKE_DL_LIBS})
target_include_directories(softwarp_compiler SYSTEM PRIVATE ${LLVM_PREFIX}/include)
set_source_files_properties(plan/toolchain.cpp PROPERTIES COMPILE_DEFINITIONS
                                                          SOFTWARP_LLVM_BINARIES="${LLVM_PREFIX}/bin")

file(GLOB_RECURSE helper_sources CONFIGURE_DEPENDS helper/*.cpp passes/*.cpp)
add_executable(softwarp-clang ${helper_sources})
set_target_properties(softwarp-clang PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR})
target_include_directories(softwarp-clang PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(softwarp-clang SYSTEM PRIVATE ${LLVM_PREFIX}/include)
target_compile_definitions(softwarp-clang PRIVATE NDEBUG)
target_compile_options(softwarp-clang PRIVATE -fno-exceptions)
target_link_libraries(softwarp-clang PRIVATE softwarp_support)
if(SOFTWARP_PORTABLE)
  file(GLOB clang_archives ${LLVM_PREFIX}/lib/libclang[A-Z]*.a)
  ask_llvm_config(llvm_archives --link-static --libfiles all)
  target_link_libraries(softwarp-clang PRIVATE ${clang_archives} ${llvm_archives} z zstd)
  target_link_options(softwarp-clang PRIVATE -no-pie)
else()
  # Clang's headers must be installed to compile anything, and their package brings these two
  # libraries. A static helper starts a little sooner, and is over 100 MB.
  target_link_libraries(softwarp-clang PRIVATE ${LLVM_PREFIX}/lib/libclang-cpp.so
                                               ${LLVM_PREFIX}/lib/libLLVM.so)
  set_target_properties(softwarp-clang PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                  INSTALL_RPATH ${LLVM_PREFIX}/lib)
endif()

add_executable(softwarp-nvcc main.cpp)
target_link_libraries(softwarp-nvcc PRIVATE softwarp_compiler)
add_dependencies(softwarp-nvcc softwarp-clang)

# The headers that are included before every .cu file.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h include/*.hpp)
foreach(header ${headers})
  configure_file(${header} ${SOFTWARP_SHARE_DIR}/${header} COPYONLY)
endforeach()
