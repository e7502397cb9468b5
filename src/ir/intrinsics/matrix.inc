// Tensor-core instructions. All lanes are active. `offset` of a product is a MatrixProduct.

// m16n8: A, B and C; then the metadata if it is sparse; then, if it has block scales, the data,
// byte and thread of A's and of B's -> D.
SOFTWARP_INTRINSIC(matrix_product, kEffect)
// m8n8 or m16n8 in f64, by `rounding`: A, B, C -> D.
SOFTWARP_INTRINSIC(double_matrix_product, kEffect)
// Volta's four m8n8k4 products: A, B, C -> D, which is f16 if it has four registers.
SOFTWARP_INTRINSIC(quad_matrix_product, kEffect)
// This warp's rows of a wgmma: A or its descriptor, B's descriptor, whether to use C, the
// metadata, C -> D.
SOFTWARP_INTRINSIC(warpgroup_product, kEffect)

// The first operand is a 64-bit address in `space`, and `index` is a RowLayout.
// address -> registers. In memory, an element has `size` bits if it is to be widened to a byte.
SOFTWARP_INTRINSIC(load_matrix, kEffect)
// address, registers.
SOFTWARP_INTRINSIC(store_matrix, kEffect)
// register -> its transpose.
SOFTWARP_INTRINSIC(transpose_matrix, kEffect)
