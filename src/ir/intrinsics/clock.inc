// The GPU's clocks, which follow the host's.
SOFTWARP_INTRINSIC(read_cycles, kEffect | kPolls, Immediate, Free, (), takes().gives(pair))
SOFTWARP_INTRINSIC(read_nanoseconds, kEffect | kPolls, Immediate, Free, (), takes().gives(pair))
