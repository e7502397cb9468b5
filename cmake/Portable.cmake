# For the manylinux wheel: links what was compiled as ever so that it needs only glibc 2.28 and
# libgcc_s. SOFTWARP_PORTABLE names a conda environment with the packages of make-wheel.
set(sysroot ${SOFTWARP_PORTABLE}/x86_64-conda-linux-gnu/sysroot)
add_link_options(-B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64 -Wl,--sysroot=${sysroot}
                 -Qunused-arguments -static-libstdc++ -Wl,--as-needed -Wl,--strip-all
                 # This machine's libgcc_s wants this machine's glibc.
                 -Wl,--allow-shlib-undefined)

# The headers and archives of this machine use functions that 2.28 lacks.
add_library(softwarp_old_glibc STATIC ${CMAKE_CURRENT_LIST_DIR}/old_glibc.c)
link_libraries(softwarp_old_glibc -lpthread -ldl -lrt)

# Targets with the names of libraries take their place wherever one is linked.
function(link_statically name)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()
foreach(name z zstd lz4)
  link_statically(${name} -l:lib${name}.a)
endforeach()
link_statically(edit -l:libedit.a -l:libtinfo.a -l:libbsd.a -l:libmd.a)
# Debian's archives of these two cannot go into a shared object.
link_statically(elf ${SOFTWARP_PORTABLE}/lib/libelf.a z zstd)
link_statically(dw ${SOFTWARP_PORTABLE}/lib/libdw.a elf -l:liblzma.a -l:libbz2.a)

# softwarp-nvcc finds clang's headers here.
install(DIRECTORY ${LLVM_PREFIX}/lib/clang/22/include/ DESTINATION lib/clang/22/include)
foreach(package libbsd-dev libbz2-dev libcli11-dev libdw-dev libedit-dev libmd-dev libncurses-dev
                libfmt-dev liblz4-dev liblzma-dev libxxhash-dev
                libzstd-dev llvm-22-dev nlohmann-json3-dev python3-pythran zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/doc/softwarp RENAME copyright.${package} OPTIONAL)
endforeach()
