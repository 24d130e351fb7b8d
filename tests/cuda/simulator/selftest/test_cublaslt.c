#include "tests/cuda/simulator/selftest/bench.h"

#include <cublasLt.h>

/* D = op(A) B for a 2 x 2 B and D. Matrices are column-major. */
typedef struct product {
    float a[6], b[4];
    int a_rows, a_leading, a_offset;
    int32_t transpose_a;
    cublasComputeType_t compute;
    cudaDataType scale;
} product;

static const product plain = {{1, 2, 3, 4},       {5, 6, 7, 8}, 2, 2, .compute = CUBLAS_COMPUTE_32F,
                              .scale = CUDA_R_32F};

static cublasStatus_t multiply(product asked, float *result) {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, square;
    cublasLtMatmulPreference_t preference;
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescCreate(&operation, asked.compute, asked.scale));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &asked.transpose_a,
                                      sizeof asked.transpose_a));
    OK(cublasLtMatrixLayoutCreate(&a, CUDA_R_32F, asked.a_rows, 2, asked.a_leading));
    OK(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    cublasLtMatmulHeuristicResult_t choice;
    int found;
    float *d = on_device(NULL, 4);
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, operation, a, square, square,
                                                           square, preference, 1, &choice, &found);
    if (!status)
        status =
            cublasLtMatmul(handle, operation, &(float){1}, on_device(asked.a, 6) + asked.a_offset,
                           a, on_device(asked.b, 4), square, &(float){0}, d, square, d, square,
                           &choice.algo, NULL, 0, stream);
    download(result, d, 4);
    OK(cublasLtMatmulPreferenceDestroy(preference));
    OK(cublasLtMatrixLayoutDestroy(square));
    OK(cublasLtMatrixLayoutDestroy(a));
    OK(cublasLtMatmulDescDestroy(operation));
    OK(cublasLtDestroy(handle));
    return status;
}

static void assert_refused(product asked, const char *words) {
    float result[4];
    assert_int_not_equal(multiply(asked, result), CUBLAS_STATUS_SUCCESS);
    assert_complaint(words);
}

TEST(catches_a_swapped_transpose) {
    float result[4];
    OK(multiply(plain, result));
    assert_memory_equal(result, ((float[]){23, 34, 31, 46}), sizeof result);
    product swapped = plain;
    swapped.transpose_a = CUBLAS_OP_T;
    OK(multiply(swapped, result));
    assert_memory_equal(result, ((float[]){17, 39, 23, 53}), sizeof result);
    swapped.a_rows = swapped.a_leading = 3;
    assert_refused(swapped, "shape");
}

TEST(rounds_inputs_to_tf32_only_when_asked) {
    float result[4];
    product fine = plain;
    fine.a[0] = 1 + 0x1p-12F;
    OK(multiply(fine, result));
    assert_true(result[0] == 23 + 5 * 0x1p-12F);
    fine.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    OK(multiply(fine, result));
    assert_true(result[0] == 23);
}

TEST(refuses_what_the_real_library_does) {
    product bad = plain;
    bad.a_leading = 1;
    assert_refused(bad, "leading dimension");
    bad.a_leading = 5;
    assert_refused(bad, "out of bounds");
    bad = plain;
    bad.a_offset = 1;
    assert_refused(bad, "256 bytes promised");
    bad = plain;
    bad.scale = CUDA_R_64F;
    assert_refused(bad, "types");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(catches_a_swapped_transpose),
        CASE(rounds_inputs_to_tf32_only_when_asked),
        CASE(refuses_what_the_real_library_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
