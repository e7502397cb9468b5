# The fixture `pytorch` is a virtual environment in build/pytorch, which other suites use too.
set(venv ${PROJECT_BINARY_DIR}/pytorch)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME pytorch.environment COMMAND ${here}/make-environment ${venv})
set_tests_properties(pytorch.environment PROPERTIES FIXTURES_SETUP pytorch)

function(add_pytorch_test name)
  add_test(NAME pytorch.${name} COMMAND ${ARGN})
  set(variables BUILD=${PROJECT_BINARY_DIR} TOOLKIT=${SOFTWARP_CUDA_ROOT}
      CUDA_HOME=${SOFTWARP_CUDA_ROOT} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli
      PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${venv}/bytecode
      TORCHINDUCTOR_CACHE_DIR=${venv}/inductor TORCHINDUCTOR_COMPILE_THREADS=1
      TRITON_CACHE_DIR=${venv}/triton OMP_NUM_THREADS=1)
  set(paths PATH=path_list_prepend:${venv}/bin
      LD_LIBRARY_PATH=path_list_append:${SOFTWARP_CUDA_ROOT}/lib
      LD_LIBRARY_PATH=path_list_append:${SOFTWARP_CUDA_ROOT}/lib64)
  set_tests_properties(pytorch.${name} PROPERTIES FIXTURES_REQUIRED pytorch
                       ENVIRONMENT "${variables}" ENVIRONMENT_MODIFICATION "${paths}")
endfunction()

file(GLOB answers CONFIGURE_DEPENDS cases/*.expected)
foreach(answer ${answers})
  get_filename_component(name ${answer} NAME_WE)
  add_pytorch_test(${name} ${venv}/bin/python ${here}/run.py ${here}/cases/${name}.py
                   --launcher "\"$<TARGET_FILE:softwarp>\" run --")
endforeach()
add_pytorch_test(operators softwarp run -- python ${here}/operators.py --share 0.15 --samples 8)
add_pytorch_test(two_gpus softwarp run --gpus 2 -- python ${here}/programs/two_gpus.py)
add_pytorch_test(ranks softwarp run --gpus 2 -- torchrun --standalone --nproc-per-node 2
                 ${here}/programs/ranks.py)
add_pytorch_test(tools ${venv}/bin/python ${here}/test_tools_on_torch.py)
