/* D = relu?(alpha op(A) op(B) + beta C + bias), computed from the descriptors. */
#ifndef TESTS_CUDA_SIMULATOR_CUBLASLT_PRODUCT_H
#define TESTS_CUDA_SIMULATOR_CUBLASLT_PRODUCT_H

#include "tests/cuda/simulator/cublaslt/descriptors.h"
#include "tests/cuda/simulator/device/elements.h"

#include <stdbool.h>

typedef struct lt_product {
    lt_layout layouts[LT_MATRICES];
    bool transposed[2], relu;
    int64_t m, n, k;
    sim_format formats[LT_MATRICES];
    const void *inputs[LT_D], *bias;
    const float *scale[2]; /* of A and B, on the device; NULL for 1 */
    void *result, *workspace;
    size_t workspace_bytes;
    double alpha, beta;
    bool rounds_partial_sums;
} lt_product;

static inline bool lt_is_fp8(const lt_product *product) {
    return product->formats[LT_A] >= SIM_E4M3;
}

/* A job, whose data is an lt_product. */
void lt_run_product(const void *data);

#endif
