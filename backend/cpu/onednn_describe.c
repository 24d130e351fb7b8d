#include "backend/cpu/onednn_describe.h"

#include <string.h>

/* oneDNN reads its arrays at their full length, and counts dilation from 0. */
typedef struct geometry {
    dnnl_dims_t stride, dilation, padding;
} geometry;

#if DNNL_VERSION_MAJOR >= 3

typedef dnnl_memory_desc_t layout;
#define LAYOUT(l) (l)
#define layout_by_tag dnnl_memory_desc_create_with_tag
#define layout_by_strides dnnl_memory_desc_create_with_strides
#define free_layout(l) ((l) ? (void)dnnl_memory_desc_destroy(l) : (void)0)

static dnnl_status_t describe_kind(int64_t kind, const rl_dnnl_layout *l, const geometry *g,
                                   const_dnnl_primitive_attr_t attr,
                                   const_dnnl_primitive_desc_t forward, dnnl_engine_t engine,
                                   dnnl_primitive_desc_t *result) {
    switch (kind) {
    case RL_CONV_FORWARD:
        return dnnl_convolution_forward_primitive_desc_create(
            result, engine, dnnl_forward_training, dnnl_convolution_direct, l[0], l[1], NULL, l[2],
            g->stride, g->dilation, g->padding, g->padding, attr);
    case RL_CONV_INPUT_GRAD:
        return dnnl_convolution_backward_data_primitive_desc_create(
            result, engine, dnnl_convolution_direct, l[0], l[1], l[2], g->stride, g->dilation,
            g->padding, g->padding, forward, attr);
    case RL_CONV_WEIGHT_GRAD:
        return dnnl_convolution_backward_weights_primitive_desc_create(
            result, engine, dnnl_convolution_direct, l[0], l[1], NULL, l[2], g->stride, g->dilation,
            g->padding, g->padding, forward, attr);
    default: return dnnl_matmul_primitive_desc_create(result, engine, l[0], l[1], l[3], l[2], attr);
    }
}

#else

typedef dnnl_memory_desc_t layout;
#define LAYOUT(l) (&(l))
#define layout_by_tag dnnl_memory_desc_init_by_tag
#define layout_by_strides dnnl_memory_desc_init_by_strides
#define free_layout(l) (void)(l)

static dnnl_status_t describe_kind(int64_t kind, const rl_dnnl_layout *l, const geometry *g,
                                   const_dnnl_primitive_attr_t attr,
                                   const_dnnl_primitive_desc_t forward, dnnl_engine_t engine,
                                   dnnl_primitive_desc_t *result) {
    /* oneDNN copies an operation's descriptor as a union of all kinds, so leave room for that. */
    union {
        dnnl_convolution_desc_t conv;
        dnnl_matmul_desc_t matmul;
        dnnl_rnn_desc_t largest;
    } op;
    dnnl_status_t status;
    switch (kind) {
    case RL_CONV_FORWARD:
        status = dnnl_dilated_convolution_forward_desc_init(
            &op.conv, dnnl_forward_training, dnnl_convolution_direct, l[0], l[1], NULL, l[2],
            g->stride, g->dilation, g->padding, g->padding);
        break;
    case RL_CONV_INPUT_GRAD:
        status = dnnl_dilated_convolution_backward_data_desc_init(
            &op.conv, dnnl_convolution_direct, l[0], l[1], l[2], g->stride, g->dilation, g->padding,
            g->padding);
        break;
    case RL_CONV_WEIGHT_GRAD:
        status = dnnl_dilated_convolution_backward_weights_desc_init(
            &op.conv, dnnl_convolution_direct, l[0], l[1], NULL, l[2], g->stride, g->dilation,
            g->padding, g->padding);
        break;
    default: status = dnnl_matmul_desc_init(&op.matmul, l[0], l[1], l[3], l[2]);
    }
    return status == dnnl_success ? dnnl_primitive_desc_create(result, &op, attr, engine, forward)
                                  : status;
}

#endif

static dnnl_status_t make_layout(const struct rl_dnnl_operand *operand, dnnl_format_tag_t tag,
                                 layout *result) {
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, operand->dim, sizeof operand->dim);
    memcpy(strides, operand->stride, sizeof operand->stride);
    dnnl_data_type_t type = operand->dtype == REEL_BF16 ? dnnl_bf16 : dnnl_f32;
    if (tag == dnnl_format_tag_undef)
        return layout_by_strides(result, (int)operand->rank, dims, type, strides);
    return layout_by_tag(result, (int)operand->rank, dims, type, tag);
}

static dnnl_status_t describe_with_layouts(const rl_dnnl_job *job, const rl_dnnl_layout *layouts,
                                           dnnl_engine_t engine,
                                           dnnl_primitive_desc_t *description) {
    const rl_window *w = &job->window;
    geometry g = {{w->stride[0], w->stride[1]},
                  {w->dilation[0] - 1, w->dilation[1] - 1},
                  {w->padding[0], w->padding[1]}};
    dnnl_primitive_attr_t attr = NULL;
    dnnl_primitive_desc_t forward = NULL;
    dnnl_status_t status = dnnl_primitive_attr_create(&attr);
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user);
    if (status == dnnl_success &&
        (job->kind == RL_CONV_INPUT_GRAD || job->kind == RL_CONV_WEIGHT_GRAD)) {
        rl_dnnl_job pair = *job; /* a gradient wants to be shown its forward pass */
        pair.kind = RL_CONV_FORWARD;
        pair.operand[RL_DNNL_WEIGHTS].dtype = job->operand[RL_DNNL_DESTINATION].dtype;
        status = rl_dnnl_describe(&pair, engine, &forward);
    }
    if (status == dnnl_success)
        status = describe_kind(job->kind, layouts, &g, attr, forward, engine, description);
    if (forward) dnnl_primitive_desc_destroy(forward);
    if (attr) dnnl_primitive_attr_destroy(attr);
    return status;
}

dnnl_status_t rl_dnnl_describe(const rl_dnnl_job *job, dnnl_engine_t engine,
                               dnnl_primitive_desc_t *description) {
    layout made[RL_DNNL_OPERANDS];
    rl_dnnl_layout layouts[RL_DNNL_OPERANDS] = {0};
    memset(made, 0, sizeof made);
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < RL_DNNL_OPERANDS && status == dnnl_success; i++) {
        if (job->operand[i].rank == 0) continue;
        dnnl_format_tag_t conv_tag = i == RL_DNNL_WEIGHTS ? dnnl_format_tag_any : dnnl_nhwc;
        status =
            make_layout(&job->operand[i],
                        job->kind == RL_DNNL_MATMUL ? dnnl_format_tag_undef : conv_tag, &made[i]);
        layouts[i] = LAYOUT(made[i]);
    }
    if (status == dnnl_success) status = describe_with_layouts(job, layouts, engine, description);
    for (int i = 0; i < RL_DNNL_OPERANDS; i++) free_layout(made[i]);
    return status;
}

dnnl_status_t rl_dnnl_given_weights(const rl_dnnl_job *job, dnnl_engine_t engine,
                                    dnnl_memory_t *memory) {
    layout given;
    dnnl_status_t status =
        make_layout(&job->operand[RL_DNNL_WEIGHTS], dnnl_format_tag_undef, &given);
    if (status != dnnl_success) return status;
    status = dnnl_memory_create(memory, LAYOUT(given), engine, DNNL_MEMORY_NONE);
    free_layout(given);
    return status;
}
