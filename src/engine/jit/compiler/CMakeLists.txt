# The analysis needs no LLVM, and has unit tests.
add_library(softwarp_plan STATIC plan.cpp serial_loops.cpp shape.cpp)
target_link_libraries(softwarp_plan PUBLIC softwarp_ir)
target_compile_options(softwarp_plan PRIVATE -O2)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(plan|serial_loops|shape).cpp$")
add_executable(softwarp-jit ${sources})
target_link_libraries(softwarp-jit PRIVATE softwarp_plan softwarp_engine)
softwarp_llvm_helper(softwarp-jit x86codegen x86asmparser passes)
