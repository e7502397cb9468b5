# NVML and nvidia-smi. Of the device layer they take only its settings.
add_library(softwarp_nvml SHARED nvml.cpp)
target_link_libraries(softwarp_nvml PRIVATE softwarp_device softwarp_core)
file(CONFIGURE OUTPUT nvml.map CONTENT "{ global: nvml*; local: *; };\n")
target_link_options(softwarp_nvml PRIVATE -static-libstdc++ -Wl,--as-needed
                    -Wl,--version-script=${CMAKE_CURRENT_BINARY_DIR}/nvml.map)
set_target_properties(softwarp_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                                               BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
file(CREATE_LINK libnvidia-ml.so.1 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libnvidia-ml.so SYMBOLIC)

# In a folder of its own, which `softwarp run` puts on the path.
add_executable(softwarp_smi smi.cpp)
target_link_libraries(softwarp_smi PRIVATE softwarp_device)
target_link_options(softwarp_smi PRIVATE -static-libstdc++ -Wl,--as-needed)
set_target_properties(softwarp_smi PROPERTIES OUTPUT_NAME nvidia-smi
                                              RUNTIME_OUTPUT_DIRECTORY ${SOFTWARP_LIBEXEC_DIR}/bin)
