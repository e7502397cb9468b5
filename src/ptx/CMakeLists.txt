softwarp_layer(ptx LINK softwarp_ir softwarp_support)
