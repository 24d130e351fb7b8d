#include "backend/cuda/graph.h"

#define CHILD(name, child) \
    { CUDNN_ATTR_OPERATION_##name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(child) }

rl_graph_layout rl_graph_dense(int64_t batches, int64_t heads, int64_t rows, int64_t columns) {
    return (rl_graph_layout){{batches, heads, rows, columns},
                             {heads * rows * columns, rows * columns, columns, 1}};
}

rl_graph_layout rl_graph_transposed(rl_graph_layout layout) {
    const int64_t *dim = layout.dim, *stride = layout.stride;
    return (rl_graph_layout){{dim[0], dim[1], dim[3], dim[2]},
                             {stride[0], stride[1], stride[3], stride[2]}};
}

static rl_graph_tensor tensor(rl_graph *graph, int place, cudnnDataType_t type,
                              rl_graph_layout layout, bool by_value) {
    static const int64_t alignment = 16;
    int64_t id = place + 1;
    bool is_virtual = place >= RL_MAX_PLAN_OPERANDS;
    if (!is_virtual) graph->operands |= 1U << place;
    return (rl_graph_tensor){
        RL_DESCRIBE(graph->owner, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                    {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, layout.dim},
                    {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, layout.stride},
                    {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                    {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment},
                    {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual},
                    {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, 1, &by_value}),
        layout};
}

rl_graph_tensor rl_graph_operand(rl_graph *graph, int operand, cudnnDataType_t type,
                                 rl_graph_layout layout) {
    return tensor(graph, operand, type, layout, false);
}

rl_graph_tensor rl_graph_scalar(rl_graph *graph, int operand, cudnnDataType_t type) {
    return tensor(graph, operand, type, rl_graph_dense(1, 1, 1, 1), true);
}

rl_graph_tensor rl_graph_virtual(rl_graph *graph, cudnnDataType_t type, rl_graph_layout layout) {
    return tensor(graph, RL_MAX_PLAN_OPERANDS + graph->virtual_count++, type, layout, false);
}

static void append(rl_graph *graph, rl_descriptor operation) {
    if (RL_REQUIRE(graph->operation_count < RL_MAX_GRAPH_OPERATIONS, REEL_ERROR_DEVICE,
                   "a cuDNN graph has too many operations"))
        graph->operations[graph->operation_count++] = operation;
}

static bool is_set(const rl_graph_tensor *tensor) { return tensor->layout.dim[0] > 0; }

rl_graph_tensor rl_graph_map(rl_graph *graph, rl_graph_pointwise step) {
    _Static_assert(CUDNN_DATA_FLOAT == 0, "a type that is not set means float");
    const int64_t *dim = step.x.layout.dim;
    if (!is_set(&step.y))
        step.y = rl_graph_virtual(graph, step.type, rl_graph_dense(dim[0], dim[1], dim[2], dim[3]));
    const rl_dnn_attribute settings[] = {
        {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &step.mode},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &step.type},
        {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, 1, &step.axis}};
    rl_descriptor function = rl_describe(graph->owner, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, settings,
                                         step.mode == CUDNN_POINTWISE_GEN_INDEX ? 3 : 2);
    const rl_dnn_attribute parts[] = {
        CHILD(POINTWISE_PW_DESCRIPTOR, function), CHILD(POINTWISE_YDESC, step.y.descriptor),
        CHILD(POINTWISE_XDESC, step.x.descriptor), CHILD(POINTWISE_BDESC, step.b.descriptor),
        CHILD(POINTWISE_TDESC, step.condition.descriptor)};
    append(graph, rl_describe(graph->owner, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, parts,
                              3 + is_set(&step.b) + is_set(&step.condition)));
    return step.y;
}

static const cudnnDataType_t sum_type = CUDNN_DATA_FLOAT;

rl_graph_tensor rl_graph_matmul(rl_graph *graph, rl_graph_tensor a, rl_graph_tensor b,
                                rl_graph_tensor y) {
    rl_descriptor product =
        RL_DESCRIBE(graph->owner, CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                    {CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sum_type});
    append(graph,
           RL_DESCRIBE(graph->owner, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                       CHILD(MATMUL_DESC, product), CHILD(MATMUL_ADESC, a.descriptor),
                       CHILD(MATMUL_BDESC, b.descriptor), CHILD(MATMUL_CDESC, y.descriptor)));
    return y;
}

rl_graph_tensor rl_graph_reduce(rl_graph *graph, cudnnReduceTensorOp_t op, rl_graph_tensor x,
                                rl_graph_tensor y) {
    rl_descriptor reduction =
        RL_DESCRIBE(graph->owner, CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                    {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1, &op},
                    {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sum_type});
    append(graph,
           RL_DESCRIBE(graph->owner, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                       CHILD(REDUCTION_DESC, reduction), CHILD(REDUCTION_XDESC, x.descriptor),
                       CHILD(REDUCTION_YDESC, y.descriptor)));
    return y;
}

/* To cuDNN a reshape is a view, so it is the strides that transpose. */
rl_graph_tensor rl_graph_transpose(rl_graph *graph, rl_graph_tensor x, cudnnDataType_t type) {
    rl_graph_tensor y = rl_graph_virtual(graph, type, rl_graph_transposed(x.layout));
    append(graph,
           RL_DESCRIBE(graph->owner, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                       CHILD(RESHAPE_XDESC, x.descriptor), CHILD(RESHAPE_YDESC, y.descriptor)));
    return y;
}
