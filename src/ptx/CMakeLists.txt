softwarp_layer(ptx LINK softwarp_arch softwarp_ir softwarp_support zstd)

# A cached index is only used by the sources that made it.
file(GLOB_RECURSE front_end CONFIGURE_DEPENDS *.cpp *.h *.inc ../arch/data/architectures.tsv)
add_custom_command(OUTPUT front_end_id.h DEPENDS ${front_end} VERBATIM
  COMMAND sh -c [[printf 'constexpr char kFrontEndId[] = "%.40s";\n' "$(cat "$@" | sha1sum)" > front_end_id.h]] sh ${front_end})
target_sources(softwarp_ptx PRIVATE front_end_id.h)
target_include_directories(softwarp_ptx PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
