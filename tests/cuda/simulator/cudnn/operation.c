/* Reads and checks the descriptors of a convolution. */
#include "tests/cuda/simulator/cudnn/convolution.h"

#include <string.h>

typedef struct pass {
    cudnnBackendDescriptorType_t type;
    int result;
    cudnnBackendAttributeName_t alpha, beta, window, tensors[DNN_TENSORS];
} pass;

#define NAME(pass, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##part
#define NAMES(pass, x, w, y)                                    \
    NAME(pass, ALPHA), NAME(pass, BETA), NAME(pass, CONV_DESC), \
        .tensors = {NAME(pass, x), NAME(pass, w), NAME(pass, y)}

static const pass passes[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, DNN_Y, NAMES(FORWARD, X, W, Y)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, DNN_X,
     NAMES(BWD_DATA, DX, W, DY)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, DNN_W,
     NAMES(BWD_FILTER, X, DW, DY)},
};

static bool find_format(const dnn_descriptor *tensor, sim_format *format) {
    switch (dnn_integer(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE)) {
    case CUDNN_DATA_DOUBLE: *format = SIM_F64; return true;
    case CUDNN_DATA_FLOAT: *format = SIM_F32; return true;
    case CUDNN_DATA_HALF: *format = SIM_F16; return true;
    case CUDNN_DATA_BFLOAT16: *format = SIM_BF16; return true;
    default: return false;
    }
}

cudnnStatus_t dnn_check_tensor(const dnn_descriptor *tensor) {
    const dnn_attribute *sizes = dnn_get(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS);
    const dnn_attribute *strides = dnn_get(tensor, CUDNN_ATTR_TENSOR_STRIDES);
    sim_format format;
    if (!find_format(tensor, &format) || sizes->count != 4 ||
        dnn_integer(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL) ||
        dnn_integer(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE))
        return DNN_UNSUPPORTED("only floating-point tensors of rank 4 in memory are simulated");
    for (int axis = 0; axis < sizes->count; axis++)
        if (strides->count != 4 || sizes->integers[axis] < 1 || strides->integers[axis] < 1)
            return DNN_BAD("each axis of a tensor needs a positive size and stride");
    int64_t alignment = dnn_integer(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    if (alignment < 1 || alignment % sim_format_bytes(format))
        return DNN_BAD("a tensor's alignment must be a multiple of its element's size");
    return CUDNN_STATUS_SUCCESS;
}

static dnn_tensor read_tensor(const dnn_descriptor *from) {
    dnn_tensor tensor = {.id = dnn_integer(from, CUDNN_ATTR_TENSOR_UNIQUE_ID),
                         .alignment = dnn_integer(from, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)};
    find_format(from, &tensor.format);
    memcpy(tensor.size, dnn_get(from, CUDNN_ATTR_TENSOR_DIMENSIONS)->integers, sizeof tensor.size);
    memcpy(tensor.stride, dnn_get(from, CUDNN_ATTR_TENSOR_STRIDES)->integers, sizeof tensor.stride);
    return tensor;
}

static cudnnStatus_t read_axis(const dnn_descriptor *window, int axis, dnn_convolution *to) {
    int64_t stride = dnn_get(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)->integers[axis];
    int64_t dilation = dnn_get(window, CUDNN_ATTR_CONVOLUTION_DILATIONS)->integers[axis];
    int64_t before = dnn_get(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)->integers[axis];
    int64_t after = dnn_get(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)->integers[axis];
    if (stride < 1 || dilation < 1 || before < 0 || after < 0)
        return DNN_BAD("a stride, dilation or padding is out of range");
    int64_t reach = (to->tensors[DNN_W].size[2 + axis] - 1) * dilation + 1;
    int64_t room = to->tensors[DNN_X].size[2 + axis] + before + after - reach;
    if (room < 0 || to->tensors[DNN_Y].size[2 + axis] != room / stride + 1)
        return DNN_BAD("the output's size along spatial axis %d is wrong", axis);
    to->stride[axis] = stride;
    to->dilation[axis] = dilation;
    to->padding[axis] = before;
    return CUDNN_STATUS_SUCCESS;
}

/* Nothing states the number of groups: it follows from the channels of x and w. */
static cudnnStatus_t read_geometry(const dnn_descriptor *window, dnn_convolution *to) {
    const dnn_tensor *x = &to->tensors[DNN_X], *w = &to->tensors[DNN_W], *y = &to->tensors[DNN_Y];
    if (dnn_integer(window, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) != 2)
        return DNN_BAD("tensors of rank 4 have 2 spatial axes");
    to->flipped = dnn_integer(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
    to->groups = x->size[1] / w->size[1];
    if (x->size[1] % w->size[1] || w->size[0] % to->groups || y->size[1] != w->size[0] ||
        y->size[0] != x->size[0])
        return DNN_BAD("the batch sizes or channels of x, w and y do not match");
    if (x->id == w->id || x->id == y->id || w->id == y->id)
        return DNN_BAD("two tensors have one unique id");
    cudnnStatus_t status = read_axis(window, 0, to);
    return status ? status : read_axis(window, 1, to);
}

cudnnStatus_t dnn_read_convolution(const dnn_descriptor *operation, dnn_convolution *convolution) {
    const pass *names = passes;
    while (names < passes + SIM_LENGTH(passes) - 1 && names->type != operation->type) names++;
    const dnn_attribute *alpha = dnn_get(operation, names->alpha);
    const dnn_attribute *beta = dnn_get(operation, names->beta);
    const dnn_descriptor *window = dnn_child(operation, names->window);
    *convolution =
        (dnn_convolution){.result = names->result, .alpha = alpha->real, .beta = beta->real};
    for (int i = 0; i < DNN_TENSORS; i++)
        convolution->tensors[i] = read_tensor(dnn_child(operation, names->tensors[i]));
    bool wide = convolution->tensors[DNN_Y].format == SIM_F64;
    if (dnn_integer(window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE) !=
            (wide ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) ||
        alpha->type != (wide ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT) || beta->type != alpha->type)
        return DNN_BAD("sums, alpha and beta must be double for double tensors, and else float");
    return read_geometry(window, convolution);
}
