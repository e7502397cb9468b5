softwarp_layer(binary LINK softwarp_arch elf zstd lz4)
