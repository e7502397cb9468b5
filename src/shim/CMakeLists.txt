# Preloaded into every process under `softwarp run`, so it needs nothing but the C library.
add_library(softwarp_shim SHARED shim.cpp compilers.cpp static_libraries.cpp symbol_table.cpp)
target_include_directories(softwarp_shim PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(softwarp_shim PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all)
target_link_options(softwarp_shim PRIVATE -nostdlib++ -fno-sanitize=all -Wl,--as-needed
                    -Wl,-z,defs -Wl,-z,now)

# The dynamic linker's auditor in every such process. It needs nothing at all.
add_library(softwarp_audit SHARED audit/search.cpp audit/thread_storage.cpp)
target_include_directories(softwarp_audit PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(softwarp_audit PRIVATE -fno-builtin -fno-exceptions -fno-stack-protector
                       -fno-sanitize=all)
target_link_options(softwarp_audit PRIVATE -nostdlib -fno-sanitize=all -Wl,-z,defs)
add_dependencies(softwarp_shim softwarp_audit)
