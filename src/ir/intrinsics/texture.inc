// Textures and surfaces. Their `index` is an ir::TextureForm, which lists their operands.
SOFTWARP_INTRINSIC(sample_texture, kPure)
SOFTWARP_INTRINSIC(query_texture, kPure)
SOFTWARP_INTRINSIC(load_surface, kEffect | kPolls)
SOFTWARP_INTRINSIC(store_surface, kEffect)
SOFTWARP_INTRINSIC(reduce_surface, kEffect)
