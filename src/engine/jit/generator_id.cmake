# cmake -P generator_id.cmake OUTPUT SOURCES...: defines kGeneratorId as a hash of the sources.
set(id "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  file(SHA1 "${CMAKE_ARGV${index}}" hash)
  string(SHA1 id "${id}${hash}")
endforeach()
file(WRITE "${CMAKE_ARGV3}"
     "namespace softwarp::engine::jit {\nextern const char kGeneratorId[] = \"${id}\";\n}\n")
