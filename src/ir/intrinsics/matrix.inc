// Tensor-core instructions.
