# `softwarp run` puts the copy of this folder on Python's path.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(module ${modules})
  set(copy ${SOFTWARP_SHARE_DIR}/python/${module})
  add_custom_command(OUTPUT ${copy} DEPENDS ${module} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${copy})
  list(APPEND copies ${copy})
endforeach()
add_custom_target(softwarp_python ALL DEPENDS ${copies})
add_dependencies(softwarp softwarp_python)
