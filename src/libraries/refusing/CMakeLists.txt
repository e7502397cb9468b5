# Libraries that clients link and can often do without. They load, and all their calls fail.
softwarp_library(refusing)

function(softwarp_refuse name title status hint)
  softwarp_stand_in(${name} OF refusing TITLE ${title} STATUS ${status} ${ARGN}
                    REFUSAL "${title} is not implemented, so all its calls fail. ${hint}")
endfunction()

set(see "docs/libraries.md lists what is there.")
softwarp_refuse(cudnn cuDNN 3000 "In PyTorch, set torch.backends.cudnn.enabled = False." VERSIONS 9)
softwarp_refuse(cudss cuDSS 4 "${see}" VERSIONS 0 1 UNVERSIONED)
softwarp_refuse(cufile cuFile 5007 "Read and write files through host memory." VERSIONS 0 UNVERSIONED)
softwarp_refuse(cupti CUPTI 27 "Use softwarp profile." VERSIONS 12 13)
softwarp_refuse(cusolverMg cuSOLVERMg 9 "${see}" VERSIONS 11 12)
softwarp_refuse(cusparseLt cuSPARSELt 10 "${see}" VERSIONS 0 UNVERSIONED)
softwarp_refuse(nvshmem_host NVSHMEM 3 "${see}" VERSIONS 3 SYMBOL_VERSION NVSHMEM)
