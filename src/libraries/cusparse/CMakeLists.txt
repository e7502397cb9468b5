add_compile_definitions(DISABLE_CUSPARSE_DEPRECATED)
set_source_files_properties(entries.cpp multiply.cpp pattern.cpp PROPERTIES COMPILE_OPTIONS -O2)
softwarp_library(sparse HEADERS cusparse.h)
softwarp_stand_in(cusparse OF sparse TITLE cuSPARSE VERSIONS 12 STATUS 10)
