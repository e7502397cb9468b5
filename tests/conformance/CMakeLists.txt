# NVIDIA's pip packages keep libNVVM where -dlto does not look for it. A tree of links mends that.
set(toolkit ${SOFTWARP_CUDA_ROOT})
if(NOT EXISTS ${toolkit}/nvvm/lib64)
  file(GLOB entries RELATIVE ${toolkit} ${toolkit}/* ${toolkit}/bin/* ${toolkit}/nvvm/*)
  list(REMOVE_ITEM entries bin nvvm)
  set(toolkit ${CMAKE_CURRENT_BINARY_DIR}/toolkit)
  file(MAKE_DIRECTORY ${toolkit}/bin ${toolkit}/nvvm)
  foreach(entry ${entries})
    file(CREATE_LINK ${SOFTWARP_CUDA_ROOT}/${entry} ${toolkit}/${entry} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${SOFTWARP_CUDA_ROOT}/lib ${toolkit}/nvvm/lib64 SYMBOLIC)
endif()

# Programs with what a real H100 printed. Each is built once, with nvcc, and runs on both engines.
set(runner ${CMAKE_CURRENT_SOURCE_DIR}/run.py --nvcc "\"${toolkit}/bin/nvcc\""
           --build-dir ${CMAKE_CURRENT_BINARY_DIR}/cases)
foreach(suite simt features api fatbin libraries)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  add_test(NAME conformance.${suite}.build COMMAND ${runner} --build-only ${folder})
  set_tests_properties(conformance.${suite}.build PROPERTIES FIXTURES_SETUP ${suite} RUN_SERIAL ON)
  foreach(engine interp jit)
    add_test(NAME conformance.${suite}.${engine}
             COMMAND ${runner} ${folder} --launcher
                     "\"$<TARGET_FILE:softwarp>\" run --engine ${engine} --")
    set_tests_properties(conformance.${suite}.${engine} PROPERTIES FIXTURES_REQUIRED ${suite})
  endforeach()
endforeach()

# Where the engines would take AVX-512, they run again without it.
file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512vl" LIMIT_COUNT 1)
if(has_avx512)
  foreach(suite simt features)
    foreach(engine interp jit)
      add_test(NAME conformance.${suite}.${engine}.avx2
               COMMAND ${runner} ${CMAKE_CURRENT_SOURCE_DIR}/${suite} --launcher
                       "\"$<TARGET_FILE:softwarp>\" run --engine ${engine} --")
      set_tests_properties(conformance.${suite}.${engine}.avx2
                           PROPERTIES FIXTURES_REQUIRED ${suite} ENVIRONMENT SOFTWARP_ISA=avx2)
    endforeach()
  endforeach()
endif()

# A suite with a runner of its own registers its own tests.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
