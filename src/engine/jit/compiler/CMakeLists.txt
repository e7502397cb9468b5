file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(softwarp-jit ${sources})
target_link_libraries(softwarp-jit PRIVATE softwarp_lower)
softwarp_llvm_helper(softwarp-jit x86codegen x86asmparser passes)
