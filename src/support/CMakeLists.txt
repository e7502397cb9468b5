softwarp_layer(support)
target_compile_definitions(softwarp_support PUBLIC SOFTWARP_VERSION="${PROJECT_VERSION}")
