// Functions that the device supplies to kernels: printf, assert, the heap, child launches.
// Their operands are the C function's arguments, and their pointers are generic addresses.

// vprintf: format, arguments (64 bits each) -> 32 bits
SOFTWARP_INTRINSIC(print_formatted, kEffect)
// __assertfail: expression, file (64 bits each), line (32), function (64)
SOFTWARP_INTRINSIC(fail_assertion, kEffect)
// malloc: size, and perhaps an alignment (64 bits each) -> 64 bits
SOFTWARP_INTRINSIC(heap_allocate, kEffect)
// free: address (64 bits)
SOFTWARP_INTRINSIC(heap_release, kEffect)
// The function of ir/runtime_calls.inc that `index` names
SOFTWARP_INTRINSIC(call_device_runtime, kEffect)
// cudaGraphSetConditional: handle, which is the condition's address (64 bits), value (32)
SOFTWARP_INTRINSIC(set_graph_condition, kEffect)
