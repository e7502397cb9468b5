# Programs with what a real H100 printed. Each is built once, with nvcc, and runs on both engines.
set(runner ${CMAKE_CURRENT_SOURCE_DIR}/run.py --nvcc "\"${SOFTWARP_CUDA_ROOT}/bin/nvcc\""
           --build-dir ${CMAKE_CURRENT_BINARY_DIR}/cases)
foreach(suite simt features api fatbin)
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

# A suite with a runner of its own registers its own tests.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
