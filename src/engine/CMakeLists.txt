softwarp_layer(engine EXCLUDE "^(interp/simd|intrinsics/tensor/simd|jit/compiler)/" LINK softwarp_ir softwarp_support)
target_compile_options(softwarp_engine PRIVATE -O2 -march=x86-64-v3 -fno-strict-aliasing -Wno-psabi)

file(GLOB simd_sources CONFIGURE_DEPENDS interp/simd/*.cpp intrinsics/tensor/simd/*.cpp)
foreach(isa avx2:x86-64-v3 avx512:x86-64-v4)
  string(REPLACE ":" ";" isa ${isa})
  list(GET isa 0 name)
  list(GET isa 1 level)
  add_library(softwarp_${name} OBJECT ${simd_sources})
  target_link_libraries(softwarp_${name} PRIVATE softwarp_ir)
  target_compile_definitions(softwarp_${name} PRIVATE SOFTWARP_ISA=${name})
  target_compile_options(softwarp_${name} PRIVATE -O2 -march=${level} -mprefer-vector-width=512
                                                  -fno-strict-aliasing -Wno-psabi)
  target_sources(softwarp_engine PRIVATE $<TARGET_OBJECTS:softwarp_${name}>)
endforeach()

# Cached code is only used by the sources that made it.
file(GLOB_RECURSE generator_sources CONFIGURE_DEPENDS jit/compiler/*)
list(APPEND generator_sources jit/code.h jit/encoding.cpp block_state.h approximations.h
     ../ir/ir.h ../ir/ops.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_sources})
set(generator_id "")
foreach(source ${generator_sources})
  get_filename_component(source ${source} ABSOLUTE)
  file(SHA1 ${source} hash)
  string(SHA1 generator_id ${generator_id}${hash})
endforeach()
set_source_files_properties(jit/encoding.cpp PROPERTIES COMPILE_DEFINITIONS
                                                     SOFTWARP_COMPILER_ID="${generator_id}")

add_subdirectory(jit/compiler)
