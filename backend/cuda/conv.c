/* Convolutions through cuDNN, with Reel's own plain kernel for f64 and for what cuDNN refuses. */
#include "backend/cuda/builder.h"
#include "backend/cuda/dnn.h"
#include "base/log.h"

#include <math.h>
#include <string.h>

enum { X, WEIGHT, Y, TENSORS };

/* All that decides the plan. cuDNN tells the groups from the channel counts. */
typedef struct conv_key {
    int64_t pass, dtype, tf32, timed;
    rl_window window;
    struct tensor_key {
        int64_t dim[4], stride[4], alignment;
    } tensor[TENSORS];
} conv_key;

typedef struct conv_plan {
    rl_descriptors owner;
    rl_dnn_plan chosen; /* has no plan if cuDNN has none */
} conv_plan;

typedef struct request {
    rl_gpu *gpu;
    void *data[TENSORS];
} request;

static rl_descriptor describe_tensor(rl_descriptors *owner, const conv_key *key, int which) {
    const struct tensor_key *tensor = &key->tensor[which];
    cudnnDataType_t type = rl_dnn_type((reel_dtype)key->dtype);
    int64_t id = which + 1;
    return RL_DESCRIBE(owner, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                       {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                       {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, tensor->dim},
                       {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, tensor->stride},
                       {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                       {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &tensor->alignment});
}

static rl_descriptor describe_window(rl_descriptors *owner, const rl_window *window) {
    static const cudnnDataType_t compute = CUDNN_DATA_FLOAT;
    static const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    static const int64_t axes = 2;
    return RL_DESCRIBE(
        owner, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &compute},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, axes, window->padding},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, axes, window->padding},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, axes, window->dilation},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, axes, window->stride});
}

/* Each pass has its own names for the same six attributes. */
#define ATTRIBUTE(pass, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define NAMES(pass, x, weight, y)                                                                  \
    {ATTRIBUTE(pass, x), ATTRIBUTE(pass, weight), ATTRIBUTE(pass, y)}, ATTRIBUTE(pass, CONV_DESC), \
        ATTRIBUTE(pass, ALPHA), ATTRIBUTE(pass, BETA)

static const struct operation_names {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t tensor[TENSORS], window, alpha, beta;
} operations[] = {
    [RL_CONV_FORWARD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                         NAMES(FORWARD, X, W, Y)},
    [RL_CONV_INPUT_GRAD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                            NAMES(BWD_DATA, DX, W, DY)},
    [RL_CONV_WEIGHT_GRAD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                             NAMES(BWD_FILTER, X, DW, DY)},
};

static rl_descriptor describe_operation(rl_descriptors *owner, const conv_key *key) {
    static const float one = 1, zero = 0;
    const struct operation_names *names = &operations[key->pass];
    rl_descriptor window = describe_window(owner, &key->window), tensor[TENSORS];
    for (int i = 0; i < TENSORS; i++) tensor[i] = describe_tensor(owner, key, i);
    return RL_DESCRIBE(
        owner, names->type, {names->tensor[X], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensor[X]},
        {names->tensor[WEIGHT], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensor[WEIGHT]},
        {names->tensor[Y], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &tensor[Y]},
        {names->window, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &window},
        {names->alpha, CUDNN_TYPE_FLOAT, 1, &one}, {names->beta, CUDNN_TYPE_FLOAT, 1, &zero});
}

/* On the real tensors, whose result is about to be overwritten anyway. The first run warms up. */
static float milliseconds_of(const request *asked, const rl_dnn_plan *plan) {
    enum { RUNS = 3 };
    rl_gpu *gpu = asked->gpu;
    cudaEvent_t start = NULL, stop = NULL;
    float elapsed = INFINITY;
    rl_execute_plan(gpu, plan, asked->data, TENSORS);
    if (RL_CUDA(cudaEventCreateWithFlags, &start, cudaEventDefault) &&
        RL_CUDA(cudaEventCreateWithFlags, &stop, cudaEventDefault) &&
        RL_CUDA(cudaEventRecord, start, gpu->stream)) {
        for (int run = 0; run < RUNS; run++) rl_execute_plan(gpu, plan, asked->data, TENSORS);
        (void)(RL_CUDA(cudaEventRecord, stop, gpu->stream) && RL_CUDA(cudaEventSynchronize, stop) &&
               RL_CUDA(cudaEventElapsedTime, &elapsed, start, stop));
    }
    if (start) rl_cuda_succeeded(cudaEventDestroy(start), "cudaEventDestroy");
    if (stop) rl_cuda_succeeded(cudaEventDestroy(stop), "cudaEventDestroy");
    return elapsed;
}

static void make_plan(void *context, const void *description, void *value) {
    const request *asked = context;
    const conv_key *key = description;
    conv_plan *made = value;
    rl_plan_request wish = {.repeatable = !key->timed,
                            .tensor_cores = key->dtype != REEL_F32 || key->tf32,
                            .wanted = key->timed ? RL_MAX_PLANS : 1,
                            .largest_workspace = 256 << 20};
    rl_descriptor operation = describe_operation(&made->owner, key);
    rl_dnn_plan plans[RL_MAX_PLANS];
    int count = rl_find_plans(asked->gpu, &made->owner, &operation, 1, wish, plans);
    float fastest = INFINITY;
    for (int i = 0; i < count; i++) {
        float time = count > 1 ? milliseconds_of(asked, &plans[i]) : 0;
        if (time >= fastest) continue;
        fastest = time;
        made->chosen = plans[i];
    }
}

static void destroy_plan(void *context, void *value) {
    rl_destroy_plans(((request *)context)->gpu, &((conv_plan *)value)->owner);
}

/* For views of one dtype. False if cuDNN has no plan. */
static bool run_on_cudnn(rl_gpu *gpu, const rl_conv *conv) {
    static const rl_cache_kind kind = {sizeof(conv_plan), make_plan, destroy_plan};
    const rl_view *views[] = {&conv->x, &conv->weight, &conv->y};
    conv_key key = {conv->pass, conv->y.dtype, conv->tf32, gpu->device->time_convolutions,
                    conv->window};
    request asked = {gpu};
    for (int i = 0; i < TENSORS; i++) {
        memcpy(key.tensor[i].dim, views[i]->layout.shape.dim, sizeof key.tensor[i].dim);
        memcpy(key.tensor[i].stride, views[i]->layout.stride, sizeof key.tensor[i].stride);
        key.tensor[i].alignment = rl_alignment(views[i]->data, 16);
        asked.data[i] = views[i]->data;
    }
    const conv_plan *plan =
        rl_open_dnn(gpu) ? rl_cache_get(&gpu->convolutions, &kind, &asked, &key, sizeof key) : NULL;
    if (plan && plan->chosen.plan) rl_execute_plan(gpu, &plan->chosen, asked.data, TENSORS);
    return !plan || plan->chosen.plan;
}

/* cuDNN's usual engines give a weight's gradient in the dtype of its inputs. */
static bool run_and_widen(rl_gpu *gpu, const rl_conv *conv) {
    rl_block *block = rl_block_take(gpu->device, (size_t)rl_numel(&conv->weight.layout.shape) *
                                                     reel_dtype_size(conv->y.dtype));
    if (!block) return true;
    rl_conv narrow = *conv;
    narrow.weight = (rl_view){block->data, conv->y.dtype, conv->weight.layout};
    bool done = run_on_cudnn(gpu, &narrow);
    rl_builder b = {&conv->weight};
    if (done) rl_run_built(gpu, &b, rl_build_input(&b, &narrow.weight));
    rl_block_give(block);
    return done;
}

void rl_gpu_conv(rl_gpu *gpu, const rl_conv *conv) {
    reel_dtype dtype = conv->y.dtype;
    if (dtype != REEL_F64 &&
        (conv->weight.dtype == dtype ? run_on_cudnn(gpu, conv) : run_and_widen(gpu, conv)))
        return;
    if (dtype != REEL_F64 && !gpu->warned_of_slow_conv) {
        gpu->warned_of_slow_conv = true;
        rl_log(REEL_LOG_WARNING,
               "cuDNN has no suitable engine for the %s convolution of %s with %s: using a far "
               "slower kernel",
               reel_dtype_name(dtype), RL_SHAPE_TEXT(conv->x.layout.shape),
               RL_SHAPE_TEXT(conv->weight.layout.shape));
    }
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_conv, dtype),
              rl_blocks_for(gpu, rl_numel(&rl_conv_result(conv)->layout.shape)), 1, conv);
}
