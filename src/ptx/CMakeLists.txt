softwarp_layer(ptx LINK softwarp_arch softwarp_ir softwarp_support)
