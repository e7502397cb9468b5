add_compile_options(-O2)
softwarp_library(rand HEADERS curand.h LINK softwarp_support)
softwarp_stand_in(curand OF rand TITLE cuRAND VERSIONS 10 STATUS 103)
