softwarp_layer(arch LINK softwarp_support)

# Each table becomes a string literal, so the libraries read no data file at run time.
file(GLOB tables CONFIGURE_DEPENDS data/*.tsv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
foreach(table ${tables})
  get_filename_component(name ${table} NAME)
  file(READ ${table} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"table(@text@)table\"\n" @ONLY)
endforeach()
target_include_directories(softwarp_arch PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
