# These are preloaded into every process, so they need nothing but the C library.
add_library(softwarp_shim SHARED shim.cpp compilers.cpp static_libraries.cpp symbol_table.cpp
                                 torch_pool.cpp)
add_library(softwarp_io SHARED system_calls.cpp threads.cpp)
foreach(target softwarp_shim softwarp_io)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all)
  target_link_options(${target} PRIVATE -nostdlib++ -fno-sanitize=all -Wl,--as-needed -Wl,-z,defs
                      -Wl,-z,now)
endforeach()
# Before glibc 2.34 the locks that it stands before are in a library that a program may load late.
target_link_libraries(softwarp_io PRIVATE -Wl,--no-as-needed pthread)
configure_file(valgrind.supp ${SOFTWARP_SHARE_DIR}/valgrind.supp COPYONLY)

# The dynamic linker's auditor in every such process. It needs nothing at all.
add_library(softwarp_audit SHARED audit/search.cpp audit/thread_storage.cpp)
target_include_directories(softwarp_audit PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(softwarp_audit PRIVATE -fno-builtin -fno-exceptions -fno-stack-protector
                       -fno-sanitize=all)
target_link_options(softwarp_audit PRIVATE -nostdlib -fno-sanitize=all -Wl,-z,defs)
add_dependencies(softwarp_shim softwarp_audit)
