// For kernels that a tool has instrumented; see engine/event_log.h. Without a reader it does nothing.

// an address in `space`, the lanes that take part, the tool's number for this site, an epoch
SOFTWARP_INTRINSIC(log_event, kEffect, Immediate, Free, (space),
                   takes(Parameter{address_width(in.space)}, predicate, word, word))
