// Textures and surfaces. A place is the layer, if there is one, and a coordinate for each axis.

// object, place, the level or both gradients, offsets -> four channels. No kernel may write what it
// samples, so observers hear nothing of it.
SOFTWARP_INTRINSIC(sample_texture, kPure, Immediate, Texture,
                   (axes, layered, cube, integer_coordinates, mip, offsets, gathers, channel,
                    halves),
                   takes(object, place(texture), (texture.mip == MipChoice::Level) * word,
                         (texture.mip == MipChoice::Gradient ? 2 * texture.axes : 0) * word,
                         (texture.has_offsets ? texture.axes : 0) * word)
                       .gives(4 * word)
                       .reaches(Global, Read)
                       .when(texture.axes != 0 && (!texture.cube || texture.axes == 3)))
// object, level
SOFTWARP_INTRINSIC(query_texture, kPure, Immediate, Logic, (query), takes(object, word).gives(word))

SOFTWARP_INTRINSIC(load_surface, kEffect | kPolls, Immediate, Texture,
                   (axes, layered, boundary, element_size, elements),
                   takes(object, place(texture))
                       .gives(texels(texture))
                       .reaches(Global, Read)
                       .when(is_surface(texture)))
SOFTWARP_INTRINSIC(store_surface, kEffect, Immediate, Texture,
                   (axes, layered, boundary, element_size, elements, formatted),
                   takes(object, place(texture), texels(texture))
                       .reaches(Global, Write)
                       .when(is_surface(texture) &&
                             (!texture.formatted || texture.element_size == 4)))
SOFTWARP_INTRINSIC(reduce_surface, kEffect, Immediate, Texture,
                   (combine, order, scope, element, axes, layered, boundary, element_size,
                    elements, formatted),
                   takes(object, place(texture), texels(texture))
                       .reaches(Global, Atomic)
                       .when(is_surface(texture) && texture.elements == 1 &&
                             in.combine <= Combine::Or && in.options.element <= ElementType::S64 &&
                             size_of(in.options.element) == texture.element_size))
