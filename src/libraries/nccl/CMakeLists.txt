set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS -O2)
softwarp_library(nccl LINK softwarp_support)
softwarp_stand_in(nccl OF nccl TITLE NCCL VERSIONS 2 STATUS 5 UNVERSIONED)
