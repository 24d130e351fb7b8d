/* Matrix products through cuBLASLt.
 *
 * cuBLASLt is column-major, and a row-major matrix read that way is its transpose. So out = a b is
 * asked for as out' = b' a': its first operand is b, its second a, and the bias, one value for each
 * row of its result, falls on our columns. */
#include "backend/cuda/builder.h"

#include <cublasLt.h>

enum { WORKSPACE_BYTES = 32 << 20, FULL_ALIGNMENT = 256 };
enum { FIRST, SECOND, RESULT, MATRICES };

/* All that decides the algorithm. */
typedef struct product_key {
    struct matrix_key {
        int64_t dtype, transposed, rows, columns, leading, batch_stride, alignment;
    } matrix[MATRICES];
    int64_t batch, compute, epilogue, bias_alignment;
} product_key;

typedef struct product_plan {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout[MATRICES];
    cublasLtMatmulHeuristicResult_t choice;
    bool supported;
} product_plan;

#define BLAS(call, ...) (reel_ok() && succeeded(call(__VA_ARGS__), #call))
#define SET(call, object, attribute, type, value) \
    BLAS(call, object, attribute, &(type){(type)(value)}, sizeof(type))

static bool succeeded(cublasStatus_t status, const char *call) {
    return RL_REQUIRE(status == CUBLAS_STATUS_SUCCESS,
                      status == CUBLAS_STATUS_ALLOC_FAILED ? REEL_ERROR_MEMORY : REEL_ERROR_DEVICE,
                      "%s failed: %s", call, cublasLtGetStatusString(status));
}

static cudaDataType_t data_type(int64_t dtype) {
    static const cudaDataType_t types[] = {
        [REEL_F64] = CUDA_R_64F,         [REEL_F32] = CUDA_R_32F,
        [REEL_F16] = CUDA_R_16F,         [REEL_BF16] = CUDA_R_16BF,
        [REEL_F8_E4M3] = CUDA_R_8F_E4M3, [REEL_F8_E5M2] = CUDA_R_8F_E5M2};
    return types[dtype];
}

static bool make_layout(const struct matrix_key *matrix, int64_t batch,
                        cublasLtMatrixLayout_t *layout) {
    return BLAS(cublasLtMatrixLayoutCreate, layout, data_type(matrix->dtype),
                (uint64_t)matrix->rows, (uint64_t)matrix->columns, matrix->leading) &&
           SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
               int32_t, batch) &&
           SET(cublasLtMatrixLayoutSetAttribute, *layout,
               CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, matrix->batch_stride);
}

typedef struct request {
    rl_gpu *gpu;
    const rl_matmul *matmul;
    const float *unit[2]; /* of the first and the second operand, if they are fp8 */
} request;

static bool set_pointer(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                        const void *pointer) {
    return !pointer ||
           BLAS(cublasLtMatmulDescSetAttribute, operation, attribute, &pointer, sizeof pointer);
}

static bool set_pointers(cublasLtMatmulDesc_t operation, const request *asked) {
    return set_pointer(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, asked->matmul->bias.data) &&
           set_pointer(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, asked->unit[FIRST]) &&
           set_pointer(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, asked->unit[SECOND]);
}

static bool make_operation(const product_key *key, const request *asked,
                           cublasLtMatmulDesc_t *operation) {
    cudaDataType_t scale = key->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
    return BLAS(cublasLtMatmulDescCreate, operation, (cublasComputeType_t)key->compute, scale) &&
           SET(cublasLtMatmulDescSetAttribute, *operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
               key->matrix[FIRST].transposed ? CUBLAS_OP_T : CUBLAS_OP_N) &&
           SET(cublasLtMatmulDescSetAttribute, *operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
               key->matrix[SECOND].transposed ? CUBLAS_OP_T : CUBLAS_OP_N) &&
           SET(cublasLtMatmulDescSetAttribute, *operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
               key->epilogue) &&
           set_pointers(*operation, asked);
}

/* A sum that is split among blocks must be put together in f32, never in the result's dtype. */
static bool state_preference(const product_key *key, cublasLtMatmulPreference_t preference) {
#define PREFER(attribute, type, value)                                                            \
    SET(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_##attribute, type, \
        value)
    int64_t result_alignment = RL_MIN(key->matrix[RESULT].alignment, key->bias_alignment);
    return PREFER(MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE_BYTES) &&
           PREFER(REDUCTION_SCHEME_MASK, uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) &&
           PREFER(MIN_ALIGNMENT_A_BYTES, uint32_t, key->matrix[FIRST].alignment) &&
           PREFER(MIN_ALIGNMENT_B_BYTES, uint32_t, key->matrix[SECOND].alignment) &&
           PREFER(MIN_ALIGNMENT_C_BYTES, uint32_t, result_alignment) &&
           PREFER(MIN_ALIGNMENT_D_BYTES, uint32_t, result_alignment);
}

static void make_plan(void *context, const void *description, void *value) {
    const request *asked = context;
    const product_key *key = description;
    product_plan *plan = value;
    cublasLtMatmulPreference_t preference = NULL;
    for (int i = 0; i < MATRICES; i++) make_layout(&key->matrix[i], key->batch, &plan->layout[i]);
    if (make_operation(key, asked, &plan->operation) &&
        BLAS(cublasLtMatmulPreferenceCreate, &preference) && state_preference(key, preference)) {
        int found = 0;
        cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
            asked->gpu->blas, plan->operation, plan->layout[FIRST], plan->layout[SECOND],
            plan->layout[RESULT], plan->layout[RESULT], preference, 1, &plan->choice, &found);
        plan->supported = status != CUBLAS_STATUS_NOT_SUPPORTED &&
                          succeeded(status, "cublasLtMatmulAlgoGetHeuristic") && found > 0;
    }
    if (preference)
        succeeded(cublasLtMatmulPreferenceDestroy(preference), "cublasLtMatmulPreferenceDestroy");
}

static void destroy_plan(void *context, void *value) {
    (void)context;
    product_plan *plan = value;
    for (int i = 0; i < MATRICES; i++)
        if (plan->layout[i])
            succeeded(cublasLtMatrixLayoutDestroy(plan->layout[i]), "cublasLtMatrixLayoutDestroy");
    if (plan->operation)
        succeeded(cublasLtMatmulDescDestroy(plan->operation), "cublasLtMatmulDescDestroy");
}

static struct matrix_key describe_matrix(const rl_view *view) {
    const int64_t *dim = view->layout.shape.dim, *stride = view->layout.stride;
    bool transposed = stride[2] != 1 || stride[1] < dim[2];
    int64_t batch_stride = dim[0] > 1 ? stride[0] : 0;
    /* The promise covers every matrix of the batch. */
    int64_t alignment = rl_alignment(
        view->data, FULL_ALIGNMENT | batch_stride * (int64_t)reel_dtype_size(view->dtype));
    return (struct matrix_key){
        view->dtype,  transposed, dim[2 - transposed], dim[1 + transposed], stride[1 + transposed],
        batch_stride, alignment};
}

static product_key describe(const rl_matmul *matmul) {
    static const cublasLtEpilogue_t epilogues[2][2] = {
        {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_RELU},
        {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS}};
    product_key key = {
        {describe_matrix(&matmul->b), describe_matrix(&matmul->a), describe_matrix(&matmul->out)},
        .batch = matmul->out.layout.shape.dim[0],
        .compute = CUBLAS_COMPUTE_32F,
        .epilogue = epilogues[matmul->bias.data != NULL][matmul->relu],
        .bias_alignment = rl_alignment(matmul->bias.data, FULL_ALIGNMENT)};
    if (matmul->a.dtype == REEL_F64) key.compute = CUBLAS_COMPUTE_64F;
    if (matmul->a.dtype == REEL_F32 && matmul->tf32) key.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    return key;
}

/* False if cuBLASLt has no algorithm for it. */
static bool multiply(request asked) {
    static const rl_cache_kind kind = {sizeof(product_plan), make_plan, destroy_plan};
    static const double wide[] = {1, 0};
    static const float narrow[] = {1, 0};
    rl_gpu *gpu = asked.gpu;
    const rl_matmul *matmul = asked.matmul;
    product_key key = describe(matmul);
    const product_plan *plan = rl_cache_get(&gpu->products, &kind, &asked, &key, sizeof key);
    if (!plan || !plan->supported) return !plan;
    rl_block *workspace = rl_block_take(gpu->device, plan->choice.workspaceSize);
    bool is_wide = key.compute == CUBLAS_COMPUTE_64F;
    if (workspace && set_pointers(plan->operation, &asked))
        (void)BLAS(cublasLtMatmul, gpu->blas, plan->operation,
                   is_wide ? (const void *)wide : narrow, matmul->b.data, plan->layout[FIRST],
                   matmul->a.data, plan->layout[SECOND],
                   is_wide ? (const void *)(wide + 1) : narrow + 1, matmul->out.data,
                   plan->layout[RESULT], matmul->out.data, plan->layout[RESULT], &plan->choice.algo,
                   workspace->data, plan->choice.workspaceSize, gpu->stream);
    rl_block_give(workspace);
    return true;
}

static void apply_epilogue(rl_gpu *gpu, const rl_matmul *matmul) {
    rl_builder b = {&matmul->out};
    int y = rl_build_input(&b, &matmul->out);
    if (matmul->bias.data) y = rl_build(&b, RL_ADD, y, rl_build_input(&b, &matmul->bias), -1);
    rl_run_built(gpu, &b, matmul->relu ? rl_build(&b, RL_MAXIMUM, y, rl_build_zero(&b), -1) : y);
}

/* With the epilogue fused if `may_fuse`, and cuBLASLt has a way. */
static void run_product(request asked, bool may_fuse) {
    rl_gpu *gpu = asked.gpu;
    const rl_matmul *matmul = asked.matmul;
    if (!gpu->blas && !BLAS(cublasLtCreate, &gpu->blas)) return;
    bool fits = matmul->out.layout.shape.dim[0] <= INT32_MAX,
         has_epilogue = matmul->bias.data || matmul->relu;
    if (fits && (may_fuse || !has_epilogue) && multiply(asked)) return;
    asked.matmul = &(rl_matmul){matmul->a, matmul->b, matmul->out, .tf32 = matmul->tf32};
    if (fits && has_epilogue && multiply(asked))
        apply_epilogue(gpu, matmul);
    else
        reel_fail(REEL_ERROR_DEVICE, "cuBLASLt has no algorithm for the %s product of %s and %s",
                  reel_dtype_name(matmul->a.dtype), RL_SHAPE_TEXT(matmul->a.layout.shape),
                  RL_SHAPE_TEXT(matmul->b.layout.shape));
}

void rl_gpu_matmul(rl_gpu *gpu, const rl_matmul *matmul) {
    run_product((request){gpu, matmul}, matmul->a.dtype != REEL_F64);
}

/* With an f32 result, cuBLASLt would want the bias in bf16. */
void rl_gpu_fp8_product(rl_gpu *gpu, const rl_matmul *matmul, const float *a_unit,
                        const float *b_unit) {
    run_product((request){gpu, matmul, {b_unit, a_unit}}, matmul->out.dtype != REEL_F32);
}
