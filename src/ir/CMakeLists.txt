softwarp_layer(ir LINK softwarp_support)
target_compile_options(softwarp_ir PRIVATE -O2)
