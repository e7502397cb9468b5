# Debian ships pocketfft's one header inside Pythran.
find_file(POCKETFFT_HEADER NAMES pocketfft_hdronly.h pocketfft.hpp REQUIRED
          PATHS /usr/lib/python3/dist-packages/pythran/pythonic/numpy/fft)
set_source_files_properties(lines.cpp PROPERTIES COMPILE_OPTIONS -O2
                            COMPILE_DEFINITIONS POCKETFFT_HEADER="${POCKETFFT_HEADER}")
softwarp_library(fft HEADERS cufftXt.h)
softwarp_stand_in(cufft OF fft TITLE cuFFT VERSIONS 11 12 STATUS 14)
