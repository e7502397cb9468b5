softwarp_layer(support)
target_compile_definitions(softwarp_support PUBLIC SOFTWARP_VERSION="${PROJECT_VERSION}")
set_source_files_properties(toolkits.cpp PROPERTIES COMPILE_DEFINITIONS
                            SOFTWARP_CUDA_ROOT="${SOFTWARP_CUDA_ROOT}")
