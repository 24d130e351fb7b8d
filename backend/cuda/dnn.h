/* cuDNN's graph API, in which everything is a descriptor that is created, filled and finalized. */
#ifndef RL_BACKEND_CUDA_DNN_H
#define RL_BACKEND_CUDA_DNN_H

#include "backend/cuda/gpu.h"

#include <cudnn.h>

typedef cudnnBackendDescriptor_t rl_descriptor;

/* Descriptors point at each other without holding on, so those of one graph are kept together and
 * destroyed together. Empty when zeroed. */
typedef RL_LIST(rl_descriptor) rl_descriptors;

typedef struct rl_dnn_attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} rl_dnn_attribute;

/* A finalized descriptor. NULL if cuDNN does not support it, which is no error, or on failure.
 * It is also NULL if a descriptor among the attributes is, so a refusal passes along. */
#define RL_DESCRIBE(owner, type, ...)                                 \
    rl_describe(owner, type, (const rl_dnn_attribute[]){__VA_ARGS__}, \
                REEL_COUNT_(rl_dnn_attribute, __VA_ARGS__))
rl_descriptor rl_describe(rl_descriptors *owner, cudnnBackendDescriptorType_t type,
                          const rl_dnn_attribute *attributes, int count);

/* Makes the GPU's handle if it has none. */
bool rl_open_dnn(rl_gpu *gpu);

static inline cudnnDataType_t rl_dnn_type(reel_dtype dtype) {
    return dtype == REEL_F32   ? CUDNN_DATA_FLOAT
           : dtype == REEL_F16 ? CUDNN_DATA_HALF
                               : CUDNN_DATA_BFLOAT16;
}

enum { RL_MAX_PLANS = 8, RL_MAX_PLAN_OPERANDS = 32 };

typedef struct rl_plan_request {
    bool repeatable;
    bool tensor_cores; /* on f32 they round to TF32 */
    int wanted;        /* up to RL_MAX_PLANS */
    int64_t largest_workspace;
} rl_plan_request;

typedef struct rl_dnn_plan {
    rl_descriptor plan;
    int64_t workspace_bytes;
} rl_dnn_plan;

/* Plans for a graph of these operations, best first by cuDNN's heuristics. Returns how many. */
int rl_find_plans(rl_gpu *gpu, rl_descriptors *owner, const rl_descriptor *operations,
                  int operation_count, rl_plan_request request, rl_dnn_plan *plans);
/* Destroys descriptors among which are plans, once the GPU has finished with those. */
void rl_destroy_plans(rl_gpu *gpu, rl_descriptors *owner);

/* The tensors' unique ids are 1, 2 and so on. Those that the graph lacks are NULL. */
void rl_execute_plan(rl_gpu *gpu, const rl_dnn_plan *plan, void *const *tensors, int count);

#endif
