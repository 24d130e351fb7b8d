/* What lies behind cuBLASLt's handles. */
#ifndef TESTS_CUDA_SIMULATOR_CUBLASLT_DESCRIPTORS_H
#define TESTS_CUDA_SIMULATOR_CUBLASLT_DESCRIPTORS_H

#include <cublasLt.h>

enum { LT_A, LT_B, LT_C, LT_D, LT_MATRICES };

struct cublasLtContext {
    int device;
};

/* Column-major. */
typedef struct lt_layout {
    cudaDataType type;
    int32_t batch;
    int64_t rows, columns, leading, batch_stride;
} lt_layout;

typedef struct lt_operation {
    cublasComputeType_t compute;
    cudaDataType scale_type;
    int32_t transpose[2]; /* of A and B */
    uint32_t epilogue;
    int32_t bias_type; /* -1 for D's */
    const void *bias;
    const float *scale[2]; /* of A and B */
} lt_operation;

typedef struct lt_preference {
    uint64_t workspace_bytes;
    uint32_t reduction_schemes;
    uint32_t alignment[LT_MATRICES];
} lt_preference;

#endif
