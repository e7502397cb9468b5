softwarp_layer(binary LINK softwarp_arch dw elf zstd lz4)
