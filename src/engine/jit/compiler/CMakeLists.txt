# The compiler process. LLVM is linked statically: it starts several times faster that way, and an
# installation does not need it.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles x86codegen passes
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND ${llvm_libraries})

# The analysis needs no LLVM, and has unit tests.
add_library(softwarp_plan STATIC plan.cpp serial_loops.cpp shape.cpp)
target_link_libraries(softwarp_plan PUBLIC softwarp_ir)
target_compile_options(softwarp_plan PRIVATE -O2)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(plan|serial_loops|shape).cpp$")
add_executable(softwarp-jit ${sources})
set_target_properties(softwarp-jit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR})
target_include_directories(softwarp-jit SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(softwarp-jit PRIVATE softwarp_plan softwarp_engine ${llvm_libraries} z zstd)
target_link_options(softwarp-jit PRIVATE -no-pie)
