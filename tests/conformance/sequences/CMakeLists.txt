# The JIT calls the interpreter's own tensor-core functions, so a sample shows that it calls right.
set(check python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${CMAKE_CURRENT_SOURCE_DIR}/h100.txt)
add_test(NAME conformance.sequences.interp COMMAND softwarp run --engine interp -- ${check})
add_test(NAME conformance.sequences.jit COMMAND softwarp run --engine jit -- ${check} --every 13)

foreach(engine interp jit)
  add_test(NAME conformance.blackwell.${engine}
           COMMAND softwarp run --gpu sm_120 --driver 590 --engine ${engine} --
                   python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/blackwell.py)
  foreach(name b300 multimem)
    add_test(NAME conformance.${name}.${engine}
             COMMAND softwarp run --gpu b300 --gpus 3 --driver 590 --engine ${engine} --
                     python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  endforeach()
endforeach()
