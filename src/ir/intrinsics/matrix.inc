// Tensor-core instructions. A product takes A, B and C, and gives D.

// m16n8, of whose rows `count` times 8 are wanted. After C come the metadata of a sparse A, and the
// data, byte and thread of A's block scales and of B's.
SOFTWARP_INTRINSIC(matrix_product, kEffect | kWholeWarp, Immediate, Tensor,
                   (count, a, b, c, a_registers, selector, scales, sparse, saturates,
                    uses_xor, ue4m3_scales),
                   takes(product.a_registers * word,
                         (product.a_registers / (product.is_sparse ? 1 : 2)) * word,
                         accumulator_registers(product.c) * word, product.is_sparse * word,
                         (product.scale_count != 0 ? 6 : 0) * word)
                       .gives(accumulator_registers(product.c) * word)
                       .multiplies(count * 8 * 8 * depth_of(product, product.a_registers))
                       .when(is_one_of(count, {1, 2}) && is_one_of(product.a_registers, {2, 4}) &&
                             can_multiply(product) && can_select(product, product.a_registers) &&
                             can_scale(product)))
// Made by a pass: `count` dense products without scales that share A. After A come all B, then all C.
SOFTWARP_INTRINSIC(joined_products, kEffect | kWholeWarp, Immediate, Tensor,
                   (count, a, b, c, a_registers, saturates, uses_xor),
                   takes(product.a_registers * word, count * (product.a_registers / 2) * word,
                         count * accumulator_registers(product.c) * word)
                       .gives(count * accumulator_registers(product.c) * word)
                       .multiplies(count * 16 * 8 * depth_of(product, product.a_registers))
                       .when(count != 0 && is_one_of(product.a_registers, {2, 4}) &&
                             can_multiply(product) && can_scale(product)))
// n8 in f64, with `count` times 8 rows.
SOFTWARP_INTRINSIC(double_matrix_product, kEffect | kWholeWarp, Immediate, Tensor,
                   (rounding, count, a, a_registers),
                   takes(product.a_registers * pair,
                         (product.a_registers / (count == 2 ? 2 : 1)) * pair, 2 * count * pair)
                       .gives(2 * count * pair)
                       .multiplies(product.a_registers * 32 * 8)
                       .when(product.a == Element::F64 &&
                             (count == 2 ? is_one_of(product.a_registers, {2, 4, 8})
                                         : count == 1 && product.a_registers == 1)))
// Volta's four m8n8k4 products. D has `count` registers: four of f16, or eight of f32.
SOFTWARP_INTRINSIC(quad_matrix_product, kEffect | kWholeWarp, Immediate, Tensor,
                   (count, c, transposes_a, transposes_b),
                   takes(2 * word, 2 * word, 2 * accumulator_registers(product.c) * word)
                       .gives(count * word)
                       .multiplies(4 * 8 * 8 * 4)
                       .when(is_one_of(count, {4, 8}) &&
                             is_one_of(product.c, {Element::F16, Element::F32})))
// This warp's rows of a wgmma, for `count` tiles: A or its descriptor, B's descriptor, whether to
// use C, the metadata, C.
SOFTWARP_INTRINSIC(warpgroup_product, kEffect | kWholeWarp, Product, Tensor,
                   (count, a, b, c, selector, sparse, saturates, negates, a_in_memory,
                    transposes_a, transposes_b),
                   takes(product.a_in_memory ? object : 4 * word, object, predicate, word,
                         count * accumulator_registers(product.c) * word)
                       .gives(count * accumulator_registers(product.c) * word)
                       .reaches(Shared, Read)
                       .multiplies(count * 16 * 8 * depth_of(product, 4))
                       .when(count != 0 && can_multiply(product) && can_select(product, 4) &&
                             bits_of(product.a) != 4))
SOFTWARP_INTRINSIC(warpgroup_commit, kEffect | kOnlyObserved, CommitProducts, Signal, (), takes())
SOFTWARP_INTRINSIC(warpgroup_wait, kEffect | kOnlyObserved, WaitForProducts, Signal,
                   (pending_groups), takes())

// `count` matrices of 8 rows. Each lane up to 8 times `count` has the address of one row.
SOFTWARP_INTRINSIC(load_matrix, kEffect | kWholeWarp, Immediate, Access,
                   (space, count, layout, packed_bits),
                   takes(wide(address(in.space, Read, 16)))
                       .gives(count * word)
                       .when(is_one_of(count, {1, 2, 4}) &&
                             is_one_of(in.options.packed_bits, {0, 4, 6}) &&
                             (count != 1 || in.options.layout != RowLayout::TransposedBytes)))
SOFTWARP_INTRINSIC(store_matrix, kEffect | kWholeWarp, Immediate, Access, (space, count, layout),
                   takes(wide(address(in.space, Write, 16)), count * word)
                       .when(is_one_of(count, {1, 2, 4})))
SOFTWARP_INTRINSIC(transpose_matrix, kEffect | kWholeWarp, Immediate, Exchange, (),
                   takes(word).gives(word))
