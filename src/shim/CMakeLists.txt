# Preloaded into every process under `softwarp run`, so it needs nothing but the C library.
add_library(softwarp_shim SHARED shim.cpp compilers.cpp symbol_table.cpp)
target_include_directories(softwarp_shim PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(softwarp_shim PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all)
target_link_options(softwarp_shim PRIVATE -nostdlib++ -fno-sanitize=all -Wl,--as-needed
                    -Wl,-z,defs -Wl,-z,now)
