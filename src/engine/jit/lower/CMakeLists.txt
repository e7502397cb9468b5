# All that decides what compiled code does. It needs no LLVM, and has unit tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(softwarp_lower STATIC ${sources})
target_link_libraries(softwarp_lower PUBLIC softwarp_engine)
