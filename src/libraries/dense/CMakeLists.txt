# cuBLAS, cuBLASLt and cuSOLVER are one shared object, so that there is one copy of OpenBLAS.
find_library(OPENBLAS_ARCHIVE libopenblas.a REQUIRED NO_DEFAULT_PATH
             PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-serial
             DOC "A static, serial OpenBLAS with LAPACK and DYNAMIC_ARCH")
softwarp_library(dense HEADERS cublas_api.h cublasLt.h cusolverDn.h cusparse.h
                 LINK ${OPENBLAS_ARCHIVE} softwarp_support)
if(TARGET softwarp_dense)
  set_source_files_properties(arithmetic/matrix.cpp arithmetic/sparse.cpp arithmetic/vectors.cpp cublaslt/epilogue.cpp
                              PROPERTIES COMPILE_OPTIONS -O2)
  # See arithmetic/openblas_hooks.cpp.
  foreach(symbol blas_memory_alloc blas_memory_free getenv gotoblas_dynamic_quit)
    target_link_options(softwarp_dense PRIVATE -Wl,--wrap=${symbol})
  endforeach()
endif()

softwarp_stand_in(cublas OF dense TITLE cuBLAS VERSIONS 12 13 STATUS 15)
softwarp_stand_in(cublasLt OF dense TITLE cuBLASLt VERSIONS 12 13 STATUS 15)
softwarp_stand_in(cusolver OF dense TITLE cuSOLVER VERSIONS 11 12 STATUS 9)
