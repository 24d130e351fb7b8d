/* What cuBLASLt accepts. An algorithm relies on all that its heuristic was promised. */
#include "tests/cuda/simulator/cublaslt/product.h"
#include "tests/cuda/simulator/device/memory.h"
#include "tests/cuda/simulator/runtime/devices.h"
#include "tests/cuda/simulator/runtime/streams.h"

#include <string.h>

#define INVALID(...) SIM_REFUSE(CUBLAS_STATUS_INVALID_VALUE, "cuBLASLt: " __VA_ARGS__)
#define UNSUPPORTED(...) SIM_REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "cuBLASLt: " __VA_ARGS__)

enum { WORKSPACE_ALIGNMENT = 256, WORKSPACE_BYTES = 16 << 10, VECTOR_BYTES = 16 };

typedef struct algorithm {
    uint32_t kind; /* of the problem that it was chosen for */
    uint32_t alignment[LT_MATRICES], bias_alignment;
    uint32_t workspace_bytes;
    bool rounds_partial_sums;
} algorithm;
_Static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t), "it travels in the real type");

static bool has_bias(const lt_operation *operation) {
    return operation->epilogue & CUBLASLT_EPILOGUE_BIAS;
}

static sim_format format_of(cudaDataType type) {
    switch (type) {
    case CUDA_R_64F: return SIM_F64;
    case CUDA_R_32F: return SIM_F32;
    case CUDA_R_16F: return SIM_F16;
    case CUDA_R_8F_E4M3: return SIM_E4M3;
    case CUDA_R_8F_E5M2: return SIM_E5M2;
    default: return SIM_BF16;
    }
}

static bool is_fp8(cudaDataType type) { return format_of(type) >= SIM_E4M3; }

static bool are_supported_fp8_types(const lt_operation *operation, const lt_layout *layouts) {
    cudaDataType a = layouts[LT_A].type, b = layouts[LT_B].type, out = layouts[LT_D].type;
    return is_fp8(b) && (a == CUDA_R_8F_E4M3 || b == CUDA_R_8F_E4M3) && layouts[LT_C].type == out &&
           (out == CUDA_R_32F || out == CUDA_R_16F || out == CUDA_R_16BF) &&
           operation->compute == CUBLAS_COMPUTE_32F && operation->scale_type == CUDA_R_32F;
}

static bool are_supported_types(const lt_operation *operation, const lt_layout *layouts) {
    cudaDataType in = layouts[LT_A].type, out = layouts[LT_D].type, scale = operation->scale_type;
    if (is_fp8(in)) return are_supported_fp8_types(operation, layouts);
    if (layouts[LT_B].type != in || layouts[LT_C].type != out) return false;
    bool narrow = in == CUDA_R_16F || in == CUDA_R_16BF;
    switch (operation->compute) {
    case CUBLAS_COMPUTE_64F: return in == CUDA_R_64F && out == in && scale == in;
    case CUBLAS_COMPUTE_32F_FAST_TF32: return in == CUDA_R_32F && out == in && scale == in;
    case CUBLAS_COMPUTE_32F:
        return (narrow || in == CUDA_R_32F) && (out == in || out == CUDA_R_32F) &&
               scale == CUDA_R_32F;
    default: return false;
    }
}

static cublasStatus_t check_operation(const lt_operation *operation, const lt_layout *layouts) {
    if (!are_supported_types(operation, layouts))
        return UNSUPPORTED("the types of the matrices, the scale and the sums do not go together");
    uint32_t epilogue = operation->epilogue;
    if (epilogue != CUBLASLT_EPILOGUE_DEFAULT && epilogue != CUBLASLT_EPILOGUE_RELU &&
        epilogue != CUBLASLT_EPILOGUE_BIAS && epilogue != CUBLASLT_EPILOGUE_RELU_BIAS)
        return UNSUPPORTED("epilogue %u is not simulated", epilogue);
    if (has_bias(operation) && !operation->bias) return INVALID("the bias pointer is not set");
    if (has_bias(operation) && operation->bias_type != -1 &&
        operation->bias_type != (int32_t)layouts[LT_D].type)
        return UNSUPPORTED("the bias must have D's type");
    for (int i = LT_A; i <= LT_B; i++)
        if (operation->transpose[i] != CUBLAS_OP_N && operation->transpose[i] != CUBLAS_OP_T)
            return INVALID("a transpose must be CUBLAS_OP_N or CUBLAS_OP_T");
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_layouts(const lt_product *product) {
    const int64_t sizes[][2] = {{product->m, product->k},
                                {product->k, product->n},
                                {product->m, product->n},
                                {product->m, product->n}};
    for (int i = 0; i < LT_MATRICES; i++) {
        const lt_layout *layout = &product->layouts[i];
        bool transposed = i <= LT_B && product->transposed[i];
        if (layout->rows != sizes[i][transposed] || layout->columns != sizes[i][!transposed] ||
            layout->batch != product->layouts[LT_D].batch || layout->batch < 1)
            return INVALID("the shape of %c does not match the others", 'A' + i);
        if (layout->leading < layout->rows || layout->leading < 1)
            return INVALID("the leading dimension of %c is less than its rows", 'A' + i);
        if (layout->rows < 1 || layout->columns < 1 || layout->columns > INT32_MAX ||
            layout->leading > INT32_MAX || layout->batch_stride < 0)
            return UNSUPPORTED("a size or stride of %c is out of range", 'A' + i);
    }
    const lt_layout *d = &product->layouts[LT_D];
    if (d->batch > 1 && d->batch_stride < d->rows) return INVALID("the matrices of D overlap");
    return CUBLAS_STATUS_SUCCESS;
}

static int element_bytes(const lt_product *product, int matrix) {
    return sim_format_bytes(product->formats[matrix]);
}

static cublasStatus_t check_fp8(const lt_product *product) {
    if (!lt_is_fp8(product))
        return product->scale[LT_A] || product->scale[LT_B] ? INVALID("only fp8 has scales")
                                                            : CUBLAS_STATUS_SUCCESS;
    if (sim_setting.capability < 89) return UNSUPPORTED("fp8 needs sm_89");
    if (!product->transposed[LT_A] || product->transposed[LT_B])
        return UNSUPPORTED("fp8 needs A transposed, and B not");
    if (product->bias && product->formats[LT_D] == SIM_F32)
        return UNSUPPORTED("the bf16 bias of an fp8 product in f32 is not simulated");
    for (int i = 0; i < LT_MATRICES; i++) {
        const lt_layout *layout = &product->layouts[i];
        if ((layout->rows | layout->leading) * element_bytes(product, i) % VECTOR_BYTES)
            return UNSUPPORTED("with fp8, the columns of %c must be multiples of 16 bytes",
                               'A' + i);
    }
    return CUBLAS_STATUS_SUCCESS;
}

/* Fills in what the descriptors alone decide. */
static cublasStatus_t describe(lt_product *product, cublasLtHandle_t handle,
                               const lt_operation *operation, cublasLtMatrixLayout_t *layouts) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (handle->device != sim_current_device())
        return INVALID("the handle is of device %d, which is not current", handle->device);
    if (!operation) return INVALID("the operation is NULL");
    for (int i = 0; i < LT_MATRICES; i++) {
        if (!layouts[i]) return INVALID("the layout of %c is NULL", 'A' + i);
        product->layouts[i] = *(const lt_layout *)layouts[i];
    }
    cublasStatus_t status = check_operation(operation, product->layouts);
    if (status) return status;
    const lt_layout *a = &product->layouts[LT_A], *d = &product->layouts[LT_D];
    for (int i = LT_A; i <= LT_B; i++) product->transposed[i] = operation->transpose[i];
    product->m = d->rows;
    product->n = d->columns;
    product->k = product->transposed[LT_A] ? a->rows : a->columns;
    bool tf32 = operation->compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    for (int i = 0; i < LT_MATRICES; i++)
        product->formats[i] = tf32 && i <= LT_B ? SIM_TF32 : format_of(product->layouts[i].type);
    memcpy((void *)product->scale, (const void *)operation->scale, sizeof product->scale);
    product->relu = operation->epilogue & CUBLASLT_EPILOGUE_RELU;
    product->bias = has_bias(operation) ? operation->bias : NULL;
    status = check_layouts(product);
    return status ? status : check_fp8(product);
}

/* What a real kernel is specialised on. An algorithm serves other problems of its kind. */
static uint32_t kind_of(const lt_product *product) {
    uint32_t kind = 1;
    for (int i = 0; i < LT_MATRICES; i++) kind = kind * 8 + product->formats[i];
    const bool traits[] = {product->transposed[LT_A], product->transposed[LT_B], product->relu,
                           product->bias != NULL};
    for (int i = 0; i < SIM_LENGTH(traits); i++) kind = kind * 2 + traits[i];
    for (int i = 0; i < LT_MATRICES; i++) {
        const lt_layout *layout = &product->layouts[i];
        int64_t strides = layout->leading | (layout->batch > 1 ? layout->batch_stride : 0);
        kind = kind * 2 + (strides * element_bytes(product, i) % VECTOR_BYTES == 0);
    }
    return kind;
}

static uint32_t alignment_of(const void *pointer) {
    return 1U << __builtin_ctzl((uintptr_t)pointer | VECTOR_BYTES);
}

/* The first takes every liberty that the preference leaves it; the second takes none. */
static algorithm choose(const lt_product *product, const lt_preference *preference, int rank) {
    algorithm chosen = {kind_of(product), .bias_alignment = alignment_of(product->bias)};
    memcpy(chosen.alignment, preference->alignment, sizeof chosen.alignment);
    if (rank > 0 || preference->workspace_bytes < WORKSPACE_BYTES) return chosen;
    chosen.workspace_bytes = WORKSPACE_BYTES;
    chosen.rounds_partial_sums =
        preference->reduction_schemes &
        (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE);
    return chosen;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    SIM_CALL(CUBLAS_STATUS_NOT_SUPPORTED);
    lt_product product = {0};
    cublasStatus_t status = describe(&product, lightHandle, (const lt_operation *)operationDesc,
                                     (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc});
    if (status) return status;
    const lt_preference *wishes = (const lt_preference *)preference;
    if (!wishes || requestedAlgoCount < 1) return INVALID("no preference, or no room for results");
    *returnAlgoCount = 0;
    for (int i = 0; i < LT_MATRICES; i++)
        if ((int)wishes->alignment[i] <
            (lt_is_fp8(&product) ? VECTOR_BYTES : element_bytes(&product, i)))
            return UNSUPPORTED("%c is less aligned than its elements, or than fp8 needs", 'A' + i);
    *returnAlgoCount = requestedAlgoCount < 2 ? 1 : 2;
    for (int rank = 0; rank < *returnAlgoCount; rank++) {
        algorithm chosen = choose(&product, wishes, rank);
        cublasLtMatmulHeuristicResult_t *result = &heuristicResultsArray[rank];
        *result = (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.workspace_bytes};
        memcpy(&result->algo, &chosen, sizeof chosen);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static bool is_usable(const void *pointer, int64_t bytes, uint32_t alignment) {
    return (uintptr_t)pointer % alignment == 0 &&
           sim_memory_holds(sim_current_device(), pointer, (size_t)bytes);
}

static cublasStatus_t check_memory(const lt_product *product, const algorithm *chosen) {
    for (int i = 0; i < LT_MATRICES; i++) {
        const lt_layout *layout = &product->layouts[i];
        const void *matrix = i == LT_D ? product->result : product->inputs[i];
        if (i == LT_C && !matrix && product->beta == 0) continue;
        int64_t span = (layout->batch - 1) * layout->batch_stride +
                       (layout->columns - 1) * layout->leading + layout->rows;
        if (!is_usable(matrix, span * element_bytes(product, i), chosen->alignment[i]))
            return UNSUPPORTED("%c is out of bounds, or not aligned to the %u bytes promised",
                               'A' + i, chosen->alignment[i]);
    }
    if (product->bias && !is_usable(product->bias, product->m * element_bytes(product, LT_D),
                                    chosen->bias_alignment))
        return UNSUPPORTED("the bias is out of bounds, or less aligned than the heuristic saw");
    for (int i = LT_A; i <= LT_B; i++)
        if (product->scale[i] && !is_usable(product->scale[i], sizeof(float), VECTOR_BYTES))
            return UNSUPPORTED("the scale of %c is out of bounds, or not aligned", 'A' + i);
    return CUBLAS_STATUS_SUCCESS;
}

static double scalar(const lt_product *product, const void *value) {
    return sim_load(product->formats[LT_D] == SIM_F64 ? SIM_F64 : SIM_F32, value, 0);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    SIM_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    lt_product product = {.inputs = {A, B, C}, .result = D, .workspace = workspace};
    cublasStatus_t status = describe(&product, lightHandle, (const lt_operation *)computeDesc,
                                     (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc});
    if (status) return status;
    if (!algo || !alpha || !beta) return INVALID("the algorithm, alpha or beta is NULL");
    algorithm chosen;
    memcpy(&chosen, algo, sizeof chosen);
    if (chosen.kind != kind_of(&product))
        return UNSUPPORTED("the algorithm was chosen for another kind of problem");
    if (workspaceSizeInBytes < chosen.workspace_bytes ||
        (workspaceSizeInBytes &&
         !is_usable(workspace, (int64_t)workspaceSizeInBytes, WORKSPACE_ALIGNMENT)))
        return INVALID("the workspace is too small, out of bounds, or not aligned to 256 bytes");
    product.alpha = scalar(&product, alpha);
    product.beta = scalar(&product, beta);
    product.workspace_bytes = chosen.workspace_bytes;
    product.rounds_partial_sums = chosen.rounds_partial_sums;
    status = check_memory(&product, &chosen);
    if (status) return status;
    stream = sim_current_stream(stream);
    if (!stream || sim_standing_fault(lightHandle->device)) return CUBLAS_STATUS_EXECUTION_FAILED;
    sim_enqueue(stream, (sim_job){"a matmul", lt_run_product, sim_copy(&product, sizeof product)});
    return CUBLAS_STATUS_SUCCESS;
}
