softwarp_layer(engine EXCLUDE "^(interp/simd|intrinsics/tensor/simd|jit/compiler|jit/lower)/" LINK softwarp_arch softwarp_ir softwarp_support)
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
file(GLOB_RECURSE generator_sources CONFIGURE_DEPENDS jit/* ../ir/*)
file(GLOB shared_headers CONFIGURE_DEPENDS *.h program.cpp)
set(generator_id ${CMAKE_CURRENT_BINARY_DIR}/generator_id.cpp)
add_custom_command(
  OUTPUT ${generator_id}
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/jit/generator_id.cmake ${generator_id}
          ${generator_sources} ${shared_headers}
  DEPENDS ${generator_sources} ${shared_headers}
  VERBATIM)
target_sources(softwarp_engine PRIVATE ${generator_id})

add_subdirectory(jit/lower)
add_subdirectory(jit/compiler)
