softwarp_layer(device LINK softwarp_engine softwarp_ptx softwarp_binary softwarp_arch
                           softwarp_support cuda_headers xxhash.a)
