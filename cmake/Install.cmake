# The build tree already has the installed shape and finds its parts by relative paths, so
# installing copies it.
install(TARGETS softwarp softwarp-nvcc DESTINATION bin)
foreach(folder lib libexec share)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/softwarp DESTINATION ${folder}
          USE_SOURCE_PERMISSIONS)
endforeach()
install(DIRECTORY docs examples DESTINATION share/doc/softwarp)
install(FILES README.md LICENSE DESTINATION share/doc/softwarp)
install(FILES cmake/completion.bash DESTINATION share/bash-completion/completions RENAME softwarp)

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
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
include(CPack)
