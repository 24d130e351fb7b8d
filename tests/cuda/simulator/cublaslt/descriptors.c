/* As in the real library, a descriptor checks the size of an attribute and nothing else. */
#include "tests/cuda/simulator/cublaslt/descriptors.h"

#include "tests/cuda/simulator/runtime/devices.h"

#include <stdlib.h>
#include <string.h>

const char *cublasLtGetStatusString(cublasStatus_t status) {
    switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library is not initialized";
    case CUBLAS_STATUS_ALLOC_FAILED: return "an allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE: return "invalid value";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "execution failed";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "not supported";
    default: return "internal error";
    }
}

static cublasStatus_t destroy(void *object) {
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set(&(field), sizeof(field), (int)attr, buf, sizeInBytes)
static cublasStatus_t set(void *field, size_t bytes, int name, const void *value, size_t given) {
    if (!value || given != bytes)
        return SIM_REFUSE(CUBLAS_STATUS_INVALID_VALUE, "attribute %d takes %zu bytes, not %zu",
                          name, bytes, given);
    memcpy(field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t not_simulated(int name) {
    return SIM_REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "cuBLASLt attribute %d is not simulated", name);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    SIM_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    if (sim_availability()) return CUBLAS_STATUS_NOT_INITIALIZED;
    struct cublasLtContext context = {sim_current_device()};
    *lightHandle = sim_copy(&context, sizeof context);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    SIM_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    return destroy(lightHandle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    SIM_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    lt_layout layout = {type, 1, (int64_t)rows, (int64_t)cols, ld};
    *matLayout = sim_copy(&layout, sizeof layout);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    SIM_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    return destroy(matLayout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    SIM_CALL(CUBLAS_STATUS_INVALID_VALUE);
    lt_layout *layout = (lt_layout *)matLayout;
    if (!layout) return CUBLAS_STATUS_INVALID_VALUE;
    switch (attr) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return SET(layout->batch);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return SET(layout->batch_stride);
    default: return not_simulated((int)attr);
    }
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    SIM_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    lt_operation operation = {computeType, scaleType, .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
                              .bias_type = -1};
    *matmulDesc = sim_copy(&operation, sizeof operation);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    SIM_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    SIM_CALL(CUBLAS_STATUS_INVALID_VALUE);
    lt_operation *operation = (lt_operation *)matmulDesc;
    if (!operation) return CUBLAS_STATUS_INVALID_VALUE;
    switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return SET(operation->transpose[LT_A]);
    case CUBLASLT_MATMUL_DESC_TRANSB: return SET(operation->transpose[LT_B]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return SET(operation->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return SET(operation->bias);
    case CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: return SET(operation->scale[LT_A]);
    case CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: return SET(operation->scale[LT_B]);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return SET(operation->bias_type);
    default: return not_simulated((int)attr);
    }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    SIM_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    lt_preference preference = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}};
    *pref = sim_copy(&preference, sizeof preference);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    SIM_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    return destroy(pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    SIM_CALL(CUBLAS_STATUS_INVALID_VALUE);
    lt_preference *preference = (lt_preference *)pref;
    if (!preference) return CUBLAS_STATUS_INVALID_VALUE;
    switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return SET(preference->workspace_bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return SET(preference->reduction_schemes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return SET(preference->alignment[LT_A]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return SET(preference->alignment[LT_B]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return SET(preference->alignment[LT_C]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return SET(preference->alignment[LT_D]);
    default: return not_simulated((int)attr);
    }
}
