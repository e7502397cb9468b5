// For kernels that a tool has instrumented; see engine/event_log.h. Without a reader they do nothing.

// an address in `space`, the lanes that take part, the tool's number for this site, an epoch
SOFTWARP_INTRINSIC(log_event, kEffect, Immediate, Free, (space),
                   takes(Parameter{address_width(in.space)}, predicate, word, word))
// Has the log of 64-bit addresses read, before the next instruction runs.
SOFTWARP_INTRINSIC(flush_log, kEffect, Immediate, Free, (), takes())
