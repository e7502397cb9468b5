# The build tree already has the installed shape and finds its parts by relative paths, so
# installing copies it. Everyone may use the copy, whatever the umask of the build was.
set(runnable OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${runnable})
install(TARGETS softwarp softwarp-nvcc DESTINATION bin)
foreach(folder lib libexec)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/softwarp DESTINATION ${folder}
          FILE_PERMISSIONS ${runnable})
endforeach()
install(DIRECTORY ${SOFTWARP_SHARE_DIR} DESTINATION share PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/doc/softwarp)
install(FILES README.md LICENSE DESTINATION share/doc/softwarp)
# OpenBLAS is linked in, and its licence asks for its notice.
install(FILES /usr/share/doc/libopenblas-serial-dev/copyright DESTINATION share/doc/softwarp
        RENAME copyright.OpenBLAS OPTIONAL)
install(FILES cmake/completion.bash DESTINATION share/bash-completion/completions RENAME softwarp)

# A toolkit that `make` fetched would go with the build tree, so `make install` copies it. It is
# NVIDIA's, and stays out of the packages.
cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${SOFTWARP_CUDA_ROOT} NORMALIZE is_fetched)
if(is_fetched)
  install(DIRECTORY ${SOFTWARP_CUDA_ROOT}/ DESTINATION lib/softwarp/toolkit USE_SOURCE_PERMISSIONS
          COMPONENT toolkit EXCLUDE_FROM_ALL MESSAGE_NEVER)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME softwarp)
set(CPACK_PACKAGE_FILE_NAME softwarp-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs CUDA programs on the CPU, as a virtual NVIDIA GPU")
set(CPACK_PACKAGE_CONTACT "The Softwarp project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Softwarp runs, checks and profiles unmodified CUDA programs without a GPU.")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-22, g++")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libomp-22-dev)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
include(CPack)
