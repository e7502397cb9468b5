// Functions that the device supplies to kernels: printf, assert, the heap, child launches.
