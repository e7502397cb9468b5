// Asynchronous copies, mbarriers and cluster barriers. A copy completes at once; commits and waits
// are kept for the observers.

// to, from, how many bytes to read; the rest become zeros
SOFTWARP_INTRINSIC(cp_async, kEffect, Copy, Access, (size),
                   takes(address(Cluster, Write, in.size),
                         at_most(address(Global, Read, in.size), 2), bytes)
                       .when(is_one_of(in.size, {4, 8, 16})))
SOFTWARP_INTRINSIC(cp_async_commit, kEffect | kOnlyObserved, CommitCopies, Signal, (), takes())
// wait_all is a commit and a wait.
SOFTWARP_INTRINSIC(cp_async_wait, kEffect | kOnlyObserved, WaitForCopies, Signal, (pending_groups),
                   takes())
SOFTWARP_INTRINSIC(cp_async_mbarrier_arrive, kEffect, ArriveAfterCopies, Signal, (expected),
                   takes(mbarrier(Atomic)))

// mbarrier, count
SOFTWARP_INTRINSIC(mbarrier_init, kEffect, InitMbarrier, Signal, (),
                   takes(mbarrier(Write), control))
SOFTWARP_INTRINSIC(mbarrier_inval, kEffect, EndMbarrier, Signal, (), takes(mbarrier(Write)))
// mbarrier, count -> its state before
SOFTWARP_INTRINSIC(mbarrier_arrive, kEffect, ArriveAtMbarrier, Signal, (order, scope, drops),
                   takes(mbarrier(Atomic), control).gives(pair))
// mbarrier, bytes
SOFTWARP_INTRINSIC(mbarrier_expect_tx, kEffect, CountBytes, Signal, (order, scope),
                   takes(mbarrier(Atomic), word))
SOFTWARP_INTRINSIC(mbarrier_complete_tx, kEffect, CountBytes, Signal, (order, scope),
                   takes(mbarrier(Atomic), word))
// mbarrier, parity -> whether the latest phase of that parity has ended
SOFTWARP_INTRINSIC(mbarrier_test, kEffect | kPolls, TestMbarrier, Signal, (order, scope),
                   takes(mbarrier(Atomic), word).gives(predicate))

// Bulk copies. One whose `combine` is not Exchange reduces into its destination. `blocks` is a
// multicast mask, or 0.
// mbarrier, to, from, bytes, blocks
SOFTWARP_INTRINSIC(bulk_load, kEffect, CopyToMbarrier, Access, (),
                   takes(mbarrier(Atomic), range(Cluster, Write, 3, kBulkUnit),
                         range(Global, Read, 3, kBulkUnit), bytes, control))
// mbarrier, to, from, bytes
SOFTWARP_INTRINSIC(bulk_copy_shared, kEffect, CopyToMbarrier, Access, (combine, element),
                   takes(mbarrier(Atomic), range(Cluster, joining(in), 3, kBulkUnit),
                         range(Cluster, Read, 3, kBulkUnit), bytes)
                       .when(can_reduce(in)))
// mbarrier, to, words
SOFTWARP_INTRINSIC(store_async, kEffect, CopyToMbarrier, Access, (combine, count, element),
                   takes(mbarrier(Atomic), address(Cluster, joining(in), count * 4), count * word)
                       .when(can_reduce(in) && is_one_of(count, {1, 2, 4}) &&
                             size_of(in.options.element) <= count * 4))
// mbarrier, to, map, blocks, coordinates, and the offsets or the halo and offset of im2col
SOFTWARP_INTRINSIC(tensor_load, kEffect, CopyToMbarrier, Access, (rank, mode, signals_pair),
                   takes(mbarrier(Atomic), range(Cluster, Write, kNoOperand, kBoxAlignment),
                         tensor_map, control, coordinates_of(in.options.mode, in.options.rank) * control,
                         offsets_of(in.options.mode, in.options.rank) * control)
                       .reaches(Global, Read)
                       .when(is_tensor(in.options)))
// to, from, bytes, which of each 16 bytes to write
SOFTWARP_INTRINSIC(bulk_store, kEffect, CopyInGroup, Access, (combine, element),
                   takes(range(Global, joining(in), 2, kBulkUnit),
                         range(Cluster, Read, 2, kBulkUnit), bytes, control)
                       .when(can_reduce(in)))
// map, from, coordinates. The map has the type of the elements.
SOFTWARP_INTRINSIC(tensor_store, kEffect, CopyInGroup, Access, (combine, rank, mode),
                   takes(tensor_map, range(Cluster, Read, kNoOperand, kBoxAlignment),
                         coordinates_of(in.options.mode, in.options.rank) * control)
                       .reaches(Global, joining(in))
                       .when(is_tensor(in.options) && in.options.mode < TensorMode::Wide &&
                             in.combine != Combine::Cas))
SOFTWARP_INTRINSIC(bulk_commit, kEffect | kOnlyObserved, CommitBulkCopies, Signal, (), takes())
SOFTWARP_INTRINSIC(bulk_wait, kEffect | kOnlyObserved, WaitForBulkCopies, Signal,
                   (pending_groups, sources_only), takes())

SOFTWARP_INTRINSIC(proxy_fence, kEffect | kOnlyObserved, FenceProxies, Signal, (), takes())
SOFTWARP_INTRINSIC(wait_for_grid, kEffect | kOnlyObserved, WaitForGrid, Signal, (), takes())
SOFTWARP_INTRINSIC(allow_next_grid, kEffect | kOnlyObserved, Immediate, Signal, (), takes())

SOFTWARP_INTRINSIC(bulk_clear, kEffect, Immediate, Access, (),
                   takes(range(Cluster, Write, 1, 8), bytes))

// Takes the work of a cluster that has not started. -> its first block, and whether there was one
SOFTWARP_INTRINSIC(cancel_cluster, kEffect, Immediate, Signal, (), takes().gives(4 * word))

SOFTWARP_INTRINSIC(cluster_arrive, kEffect, ArriveInCluster, Barrier, (order, scope), takes())
// -> whether the phase has ended
SOFTWARP_INTRINSIC(cluster_wait, kEffect | kPolls, WaitInCluster, Barrier, (order, scope),
                   takes().gives(predicate))
