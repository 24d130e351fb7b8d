/* Group norm, and instance norm, which has one channel in a group. Their own rule keeps only the
 * input and two numbers for each channel of a sample, where the tape would keep every step. */
#include "autograd/ops/image/channel_norm.h"

enum { Y, MEAN, INVERSE_STD, OUTPUTS };
enum { STATISTICS = REEL_OUT(MEAN) | REEL_OUT(INVERSE_STD), SAVED = REEL_IN(X) | STATISTICS };

typedef struct grouping {
    int64_t groups; /* 0 for instance norm */
    double eps, momentum;
} grouping;

static int64_t group_size(const grouping *self, const reel_shape *shape) {
    return self->groups ? shape->dim[1] / self->groups : 1;
}

static rl_moments normalise(reel_op_call *call) {
    const grouping *self = call->attrs;
    reel_shape shape = reel_shape_of(call->in[X]);
    reel_tensor x = rl_widen(rl_in_channels_last(call->in[X]));
    rl_moments moments = rl_find_moments(x, group_size(self, &shape));
    rl_norm_statistics used = rl_statistics_from(moments, group_size(self, &shape), self->eps);
    reel_tensor scale = reel_mul(used.inverse_std, rl_norm_parameter(call, WEIGHT, x));
    reel_tensor y = reel_fma(reel_sub(x, used.mean), scale, rl_norm_parameter(call, BIAS, x));
    call->out[Y] = rl_in_dtype(y, reel_dtype_of(call->in[X]));
    call->out[MEAN] = used.mean;
    call->out[INVERSE_STD] = used.inverse_std;
    return moments;
}

static void group_norm_forward(reel_op_call *call) {
    const grouping *self = call->attrs;
    if (rl_check_norm_inputs(call, self->eps) &&
        rl_check_groups(self->groups, reel_size(call->in[X], 1)))
        normalise(call);
}

static reel_tensor batch_mean(reel_tensor values) {
    return reel_flatten(reel_mean(values, REEL_AXES(0), false), 0);
}

static void instance_norm_forward(reel_op_call *call) {
    const grouping *self = call->attrs;
    reel_shape shape = reel_shape_of(call->in[X]);
    if (!rl_check_norm_inputs(call, self->eps) || !rl_check_running(call, true, self->momentum) ||
        !RL_REQUIRE(rl_count_pixels(&shape) != 1, REEL_ERROR_SHAPE,
                    "an input's own statistics need more than one pixel, but its shape is %s",
                    RL_SHAPE_TEXT(shape)))
        return;
    rl_moments each = normalise(call);
    if (call->in[RUNNING_MEAN] && rl_numel(&shape) > 0)
        rl_update_running(call, (rl_moments){batch_mean(each.mean), batch_mean(each.variance)},
                          rl_count_pixels(&shape), self->momentum);
}

/* When this is recorded, the statistics are found again, so that the tape follows them. */
static void grouped_backward(reel_op_call *call) {
    const grouping *self = call->attrs;
    int64_t group = group_size(self, &call->in_shape[X]);
    reel_tensor x = rl_widen(rl_in_channels_last(call->in[X]));
    rl_norm_statistics used = {group, call->out[MEAN], call->out[INVERSE_STD]};
    if (reel_is_grad_enabled())
        used = rl_statistics_from(rl_find_moments(x, group), group, self->eps);
    rl_norm_gradients(call, x, rl_widen(call->grad_out[Y]), used);
}

#define GROUPED_OP(NAME, CAST)                                                              \
    RL_OP(NAME, .forward = NAME##_forward, .backward = grouped_backward, .cast = (CAST),    \
          .attrs_size = sizeof(grouping), .saves = {SAVED | REEL_IN(WEIGHT), SAVED, SAVED}, \
          .optional = ~REEL_IN(X), .no_grad = STATISTICS)

GROUPED_OP(group_norm, REEL_CAST_F32);
GROUPED_OP(instance_norm, REEL_CAST_NONE);

reel_tensor reel_group_norm_with(reel_tensor x, int64_t groups,
                                 const reel_group_norm_options *options) {
    RL_READ_OPTIONS(reel_group_norm_options, chosen, REEL_GROUP_NORM_DEFAULTS_, options);
    grouping attrs = {groups, chosen.eps};
    return RL_APPLY(group_norm, &attrs, OUTPUTS, x, chosen.weight, chosen.bias);
}

/* With fixed statistics it is the same as batch norm. */
static reel_tensor by_running_statistics(reel_tensor x, const reel_instance_norm_options *o) {
    RL_COMPOSITE("instance_norm", x,
                 reel_batch_norm(x, .weight = o->weight, .bias = o->bias,
                                 .running_mean = o->running_mean, .running_var = o->running_var,
                                 .momentum = o->momentum, .eps = o->eps, .training = false));
}

reel_tensor reel_instance_norm_with(reel_tensor x, const reel_instance_norm_options *options) {
    RL_READ_OPTIONS(reel_instance_norm_options, chosen, REEL_INSTANCE_NORM_DEFAULTS_, options);
    if (!chosen.use_input_stats) return by_running_statistics(x, &chosen);
    grouping attrs = {0, chosen.eps, chosen.momentum};
    return RL_APPLY(instance_norm, &attrs, OUTPUTS, x, chosen.weight, chosen.bias,
                    chosen.running_mean, chosen.running_var);
}

RL_DEFINE_DEFAULTS(reel_group_norm_defaults, reel_group_norm_options, REEL_GROUP_NORM_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_instance_norm_defaults, reel_instance_norm_options,
                   REEL_INSTANCE_NORM_DEFAULTS_)
