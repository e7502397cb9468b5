// Tensor memory. Its work completes at once, and only a commit's arrival comes later. With
// `paired`, an intrinsic works on both blocks of the caller's pair.

// where to write the address, columns -> whether they were free
SOFTWARP_INTRINSIC(allocate_cells, kEffect | kPolls | kWholeWarp, Immediate, Service, (paired),
                   takes(address(Cluster, Write, 4), control).gives(predicate))
// address, columns
SOFTWARP_INTRINSIC(release_cells, kEffect | kWholeWarp, Immediate, Service, (),
                   takes(cells(Write), control))
SOFTWARP_INTRINSIC(stop_allocating, kEffect | kWholeWarp, Immediate, Service, (), takes())

// address, the offset of the upper half of the warp, registers
SOFTWARP_INTRINSIC(load_cells, kEffect | kWholeWarp, Immediate, Access,
                   (transfer, doublings, packs),
                   takes(cells(Read), control)
                       .gives(registers_of(tensor) * word)
                       .when(registers_of(tensor) <= 128))
SOFTWARP_INTRINSIC(store_cells, kEffect | kWholeWarp, StoreCells, Access,
                   (transfer, doublings, packs),
                   takes(cells(Write), control, registers_of(tensor) * word)
                       .when(registers_of(tensor) <= 128))
SOFTWARP_INTRINSIC(wait_for_cells, kEffect | kOnlyObserved, WaitForCells, Signal, (), takes())

// to, the descriptor of a matrix
SOFTWARP_INTRINSIC(copy_to_cells, kEffect, TensorWork, Access, (packed_bits, copy, paired),
                   takes(cells(Write), object)
                       .reaches(Cluster, Read)
                       .when(is_one_of(in.options.packed_bits, {0, 4, 6})))
SOFTWARP_INTRINSIC(shift_cells, kEffect, TensorWork, Access, (paired), takes(cells(Write)))

// D, A or its descriptor, B's descriptor, the instruction descriptor, whether to add D; the metadata,
// the scales of A and B, `count` words with the lanes to leave alone, the columns to take as zeros.
SOFTWARP_INTRINSIC(tensor_product, kEffect, TensorWork, Tensor,
                   (count, sparse, a_in_memory, kind, d_shift, paired, stationary, has_k96),
                   takes(cells(Write), product.a_in_memory ? object : cells(Read), object, control,
                         predicate, product.is_sparse * cells(Read),
                         (is_scaled(tensor.kind) ? 2 : 0) * cells(Read), count * word,
                         tensor.is_stationary * pair)
                       .reaches(Cluster, Read)
                       .when(is_one_of(count, {0, tensor.is_paired ? 8U : 4U}) &&
                             (tensor.d_shift == 0 || tensor.kind <= ProductKind::TF32) &&
                             !(tensor.is_stationary &&
                               (tensor.is_paired || is_scaled(tensor.kind)))))

// mbarrier -> its state before
SOFTWARP_INTRINSIC(tensor_commit, kEffect, CommitTensorWork, Signal, (order, scope),
                   takes(mbarrier(Atomic)).gives(pair))
