// The GPU's clocks, which follow the host's. Each gives 64 bits.
SOFTWARP_INTRINSIC(read_cycles, kEffect | kPolls)
SOFTWARP_INTRINSIC(read_nanoseconds, kEffect | kPolls)
