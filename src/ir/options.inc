// Every option of an instruction. A row of the table names those that it takes.
// SOFTWARP_OPTION(name, place, values)
//   place:  FIELD(member of Instruction), or FLAG(bit of its flags)
//   values: words("...") for an enumeration, from 0 on; range(least, most); or kSwitch

// Of operations, and of the intrinsics that resemble them
SOFTWARP_OPTION(from, FIELD(source_type), words(kTypes))
SOFTWARP_OPTION(rounding, FIELD(rounding), words("nearest zero down up"))
SOFTWARP_OPTION(comparison, FIELD(comparison),
                words("never lt eq le gt ne ge ordered unordered ltu equ leu gtu neu geu"))
SOFTWARP_OPTION(combine, FIELD(combine),
                words("add min max and or xor increment decrement exchange cas"))
SOFTWARP_OPTION(space, FIELD(space),
                words("generic global shared cluster local constant parameter"))
SOFTWARP_OPTION(size, FIELD(size), range(0, 16))
SOFTWARP_OPTION(offset, FIELD(offset), range(INT64_MIN, INT64_MAX))
SOFTWARP_OPTION(order, FIELD(order), words("weak volatile relaxed acquire release acq_rel sc"))
SOFTWARP_OPTION(scope, FIELD(scope), words("block cluster device system"))
SOFTWARP_OPTION(barrier, FIELD(barrier), words("sync arrive count"))
SOFTWARP_OPTION(first_barrier, FIELD(index), range(0, kNamedBarriers))
SOFTWARP_OPTION(trap, FIELD(trap), words("trap stack_overflow bad_call_target"))
SOFTWARP_OPTION(special, FIELD(special),
                words("tid.x tid.y tid.z lane warp ctaid.x ctaid.y ctaid.z sm shared_base "
                      "ntid.x ntid.y ntid.z nctaid.x nctaid.y nctaid.z cluster.x cluster.y "
                      "cluster.z clustered sms warps_per_sm dynamic_shared stack grid_id workspace"))
SOFTWARP_OPTION(symbol, FIELD(index), range(0, UINT32_MAX))
SOFTWARP_OPTION(active, FLAG(kActiveOnly), kSwitch)
SOFTWARP_OPTION(aligned, FLAG(kAligned), kSwitch)
SOFTWARP_OPTION(any_nan, FLAG(kAnyNan), kSwitch)
SOFTWARP_OPTION(read_only, FLAG(kReadOnly), kSwitch)

// Of intrinsics
SOFTWARP_OPTION(count, FIELD(options.count), range(0, 32))
SOFTWARP_OPTION(format, FIELD(options.format), words("f16 bf16"))
SOFTWARP_OPTION(function, FIELD(options.function), words(kRuntimeCalls))
SOFTWARP_OPTION(layout, FIELD(options.layout), words("plain transposed_halves transposed_bytes"))
SOFTWARP_OPTION(packed_bits, FIELD(options.packed_bits), range(0, 6))
SOFTWARP_OPTION(element, FIELD(options.element),
                words("u8 u16 u32 s32 u64 s64 f16 f32 f32_ftz f64 bf16 tf32 tf32_ftz"))
SOFTWARP_OPTION(rank, FIELD(options.rank), range(0, TensorMap::kMaxRank))
SOFTWARP_OPTION(mode, FIELD(options.mode), words("tile im2col rows wide wide128"))
SOFTWARP_OPTION(signals_pair, FIELD(options.signals_pair), kSwitch)
SOFTWARP_OPTION(pending_groups, FIELD(options.pending_groups), range(0, UINT8_MAX))
SOFTWARP_OPTION(sources_only, FIELD(options.sources_only), kSwitch)
SOFTWARP_OPTION(drops, FIELD(options.drops), kSwitch)
SOFTWARP_OPTION(expected, FIELD(options.is_expected), kSwitch)

// Of matrix products
SOFTWARP_OPTION(a, FIELD(options.product.a), words(kElements))
SOFTWARP_OPTION(b, FIELD(options.product.b), words(kElements))
SOFTWARP_OPTION(c, FIELD(options.product.c), words(kElements))
SOFTWARP_OPTION(a_registers, FIELD(options.product.a_registers), range(0, 8))
SOFTWARP_OPTION(selector, FIELD(options.product.selector), range(0, 3))
SOFTWARP_OPTION(scales, FIELD(options.product.scale_count), range(0, 4))
SOFTWARP_OPTION(sparse, FIELD(options.product.is_sparse), kSwitch)
SOFTWARP_OPTION(saturates, FIELD(options.product.saturates), kSwitch)
SOFTWARP_OPTION(uses_xor, FIELD(options.product.uses_xor), kSwitch)
SOFTWARP_OPTION(ue4m3_scales, FIELD(options.product.has_ue4m3_scales), kSwitch)
SOFTWARP_OPTION(negates, FIELD(options.product.negates), kSwitch)
SOFTWARP_OPTION(a_in_memory, FIELD(options.product.a_in_memory), kSwitch)
SOFTWARP_OPTION(transposes_a, FIELD(options.product.transposes_a), kSwitch)
SOFTWARP_OPTION(transposes_b, FIELD(options.product.transposes_b), kSwitch)

// Of tensor memory
SOFTWARP_OPTION(transfer, FIELD(options.tensor.transfer),
                words("32x32 16x32x2 16x64 16x128 16x256"))
SOFTWARP_OPTION(doublings, FIELD(options.tensor.doublings), range(0, 7))
SOFTWARP_OPTION(packs, FIELD(options.tensor.packs), kSwitch)
SOFTWARP_OPTION(copy, FIELD(options.tensor.copy),
                words("128x256 4x256 128x128 64x128_apart 64x128_adjacent 32x128"))
SOFTWARP_OPTION(kind, FIELD(options.tensor.kind),
                words("f16 tf32 f8f6f4 i8 scaled_f8f6f4 f4_by_32 f4_by_16"))
SOFTWARP_OPTION(d_shift, FIELD(options.tensor.d_shift), range(0, 15))
SOFTWARP_OPTION(paired, FIELD(options.tensor.is_paired), kSwitch)
SOFTWARP_OPTION(stationary, FIELD(options.tensor.is_stationary), kSwitch)
SOFTWARP_OPTION(has_k96, FIELD(options.tensor.has_k96), kSwitch)

// Of textures and surfaces
SOFTWARP_OPTION(axes, FIELD(options.texture.axes), range(0, 3))
SOFTWARP_OPTION(layered, FIELD(options.texture.layered), kSwitch)
SOFTWARP_OPTION(cube, FIELD(options.texture.cube), kSwitch)
SOFTWARP_OPTION(integer_coordinates, FIELD(options.texture.integer_coordinates), kSwitch)
SOFTWARP_OPTION(mip, FIELD(options.texture.mip), words("base level gradient"))
SOFTWARP_OPTION(offsets, FIELD(options.texture.has_offsets), kSwitch)
SOFTWARP_OPTION(gathers, FIELD(options.texture.gathers), kSwitch)
SOFTWARP_OPTION(channel, FIELD(options.texture.gathered_channel), range(0, 3))
SOFTWARP_OPTION(halves, FIELD(options.texture.gives_halves), kSwitch)
SOFTWARP_OPTION(boundary, FIELD(options.texture.boundary), words("trap clamp zero"))
SOFTWARP_OPTION(element_size, FIELD(options.texture.element_size), range(0, 8))
SOFTWARP_OPTION(elements, FIELD(options.texture.elements), range(0, 4))
SOFTWARP_OPTION(query, FIELD(options.texture.query),
                words("width height depth is_texture is_surface"))
SOFTWARP_OPTION(formatted, FIELD(options.texture.formatted), kSwitch)
