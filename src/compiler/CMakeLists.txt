softwarp_layer(compiler EXCLUDE "^main\\.cpp$" LINK softwarp_binary xxhash ${CMAKE_DL_LIBS})

add_executable(softwarp-nvcc main.cpp)
target_link_libraries(softwarp-nvcc PRIVATE softwarp_compiler)

# The headers that are included before every .cu file.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h include/*.hpp)
foreach(header ${headers})
  configure_file(${header} ${SOFTWARP_SHARE_DIR}/${header} COPYONLY)
endforeach()
