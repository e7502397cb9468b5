// Asynchronous copies, mbarriers and cluster barriers. A copy completes at once; commits and waits
// are kept for the observers. A `shared` or `barrier` operand is a 32-bit Cluster address, and a
// `global` one has 64 bits. `order` and `scope` are the instruction's. For `index`, see
// ir/asynchronous.h.

// shared, global, bytes to read; `size` bytes are written
SOFTWARP_INTRINSIC(cp_async, kEffect)
SOFTWARP_INTRINSIC(cp_async_commit, kEffect | kOnlyObserved)
// `index`: how many of the newest groups may still be pending. wait_all is a commit and a wait.
SOFTWARP_INTRINSIC(cp_async_wait, kEffect | kOnlyObserved)
// barrier; arrives when the thread's earlier copies are done. `index`: 1 for .noinc
SOFTWARP_INTRINSIC(cp_async_mbarrier_arrive, kEffect)

SOFTWARP_INTRINSIC(mbarrier_init, kEffect)   // barrier, count
SOFTWARP_INTRINSIC(mbarrier_inval, kEffect)  // barrier
// barrier, count -> state. `index`: 1 to drop out of later phases
SOFTWARP_INTRINSIC(mbarrier_arrive, kEffect)
SOFTWARP_INTRINSIC(mbarrier_expect_tx, kEffect)    // barrier, bytes
SOFTWARP_INTRINSIC(mbarrier_complete_tx, kEffect)  // barrier, bytes
// barrier, parity -> whether the latest phase of that parity has ended
SOFTWARP_INTRINSIC(mbarrier_test, kEffect | kPolls)

// These end on an mbarrier. `blocks` is a multicast mask, or 0. `index`: a Reduction
SOFTWARP_INTRINSIC(bulk_load, kEffect)         // barrier, shared, global, bytes, blocks
SOFTWARP_INTRINSIC(bulk_copy_shared, kEffect)  // barrier, to, from, bytes
SOFTWARP_INTRINSIC(store_async, kEffect)       // barrier, shared, 32-bit words...
// barrier, shared, generic address of the map, blocks, coordinates..., im2col offsets...
SOFTWARP_INTRINSIC(tensor_load, kEffect)  // `size`: the rank; `offset`: 1 for im2col

// These end with their group.
SOFTWARP_INTRINSIC(bulk_store, kEffect)    // global, shared, bytes, mask of each 16 bytes
SOFTWARP_INTRINSIC(tensor_store, kEffect)  // map, shared, coordinates...; options as tensor_load
SOFTWARP_INTRINSIC(bulk_commit, kEffect | kOnlyObserved)
SOFTWARP_INTRINSIC(bulk_wait, kEffect | kOnlyObserved)  // `index` as in cp_async_wait; `offset`: 1 for .read

SOFTWARP_INTRINSIC(bulk_clear, kEffect)  // shared, bytes

SOFTWARP_INTRINSIC(cluster_arrive, kEffect)
SOFTWARP_INTRINSIC(cluster_wait, kEffect | kPolls)  // -> whether the phase has ended
