// Functions that the device supplies to kernels: printf, assert, the heap, child launches.
// Their operands are the C function's arguments.

// vprintf: format, arguments
SOFTWARP_INTRINSIC(print_formatted, kEffect, Immediate, Service, (),
                   takes(text, range(Generic, Read, kNoOperand, 1))
                       .gives(word)
                       .reaches(Generic, Read))
// __assertfail: expression, file, line, function, size of a character
SOFTWARP_INTRINSIC(fail_assertion, kEffect, Immediate, Service, (),
                   takes(text, text, word, text, pair))
// malloc: size, and with a `count` of 1 an alignment
SOFTWARP_INTRINSIC(heap_allocate, kEffect, Allocate, Service, (count),
                   takes(pair, count * pair).gives(pair).when(count <= 1))
// free
SOFTWARP_INTRINSIC(heap_release, kEffect, Immediate, Service, (), takes(object))
// A function of ir/runtime_calls.inc
SOFTWARP_INTRINSIC(call_device_runtime, kEffect, Immediate, Service, (function),
                   of_runtime_call(in.options.function)
                       .reaches(Generic, Read)
                       .reaches(Generic, Write))
// cudaGraphSetConditional: the handle, which is the condition's address, and the value
SOFTWARP_INTRINSIC(set_graph_condition, kEffect, Immediate, Service, (),
                   takes(address(Global, Write, 4), word))
// A multicast address and an index -> where that device's memory is, or 0 after the last
SOFTWARP_INTRINSIC(multicast_member, kEffect, Immediate, Logic, (),
                   takes(object, control).gives(pair))
