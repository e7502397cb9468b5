# The recorder joins the device to the counters. It is a library of its own so that the command
# line, which only reads what was spooled, does not link the device.
softwarp_layer(profile EXCLUDE "^(nvtx/|recorder\\.cpp)" LINK softwarp_ir softwarp_arch cuda_headers
               ${CMAKE_DL_LIBS})
add_library(softwarp_profile_recorder STATIC recorder.cpp)
target_link_libraries(softwarp_profile_recorder PUBLIC softwarp_profile softwarp_device)

# These run for every warp-wide access, or for every launch.
set_source_files_properties(
  count/block_counter.cpp count/cache_model.cpp count/memory_rules.cpp
  count/copy_rules.cpp count/launch_counter.cpp count/pieces.cpp spool.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-march=x86-64-v3")

# The page is put together from its parts here, and becomes a string literal.
set(parts page.html style.css dom.js charts.js warp.js timeline.js source.js comparison.js
          main.js)
foreach(part ${parts})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
  string(MAKE_C_IDENTIFIER ${part} name)
  file(READ page/${part} ${name})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT page.html.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
target_include_directories(softwarp_profile PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_library(softwarp_nvtx MODULE nvtx/injection.cpp)
target_link_libraries(softwarp_nvtx PRIVATE softwarp_profile)
target_link_options(softwarp_nvtx PRIVATE -static-libstdc++ -static-libgcc -Wl,-z,nodelete
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/nvtx/exports.map)
