/* Batch normalisation. The passes over the whole input are kernels; all that has one value per
 * channel is written here, as tensor expressions. */
#include "autograd/ops/image/channel_norm.h"
#include "autograd/ops/pointwise/activation.h"
#include "autograd/ranks.h"

/* y = (x - mean) * scale + shift, with scale = weight * inverse_std. */
enum { Y, MEAN, INVERSE_STD, SCALE, SHIFT, ROWS, OUTPUTS };
enum {
    STATISTICS =
        REEL_OUT(MEAN) | REEL_OUT(INVERSE_STD) | REEL_OUT(SCALE) | REEL_OUT(SHIFT) | REEL_OUT(ROWS)
};

static int64_t values_per_channel(const reel_shape *shape) {
    return shape->dim[1] ? rl_numel(shape) / shape->dim[1] : 0;
}

static rl_view as_rows(rl_view channels_last) {
    const reel_shape *shape = &channels_last.layout.shape;
    channels_last.layout = rl_row_major(&REEL_SHAPE(values_per_channel(shape), shape->dim[1]));
    return channels_last;
}

static reel_tensor per_channel(const rl_view *x) {
    return rl_empty(rl_compute_dtype(x->dtype), rl_row_major(&REEL_SHAPE(x->layout.shape.dim[1])));
}

static rl_channel_norm describe(const reel_op_call *call, rl_view x) {
    return (rl_channel_norm){x, rl_read(call->out[MEAN]), rl_read(call->out[SCALE]),
                             rl_read(call->out[SHIFT]),
                             ((const reel_batch_norm_options *)call->attrs)->relu};
}

static bool spans_ranks(const reel_op_call *call) {
    const reel_batch_norm_options *options = call->attrs;
    return options->training && options->synchronized && rl_other_ranks &&
           !rl_settings_now()->rehearsing;
}

/* How many values each channel's statistics cover. */
static int64_t count_rows(const reel_op_call *call, const reel_shape *shape) {
    double rows = (double)values_per_channel(shape);
    if (spans_ranks(call)) rl_other_ranks->sum("batch_norm", &rows, 1);
    return (int64_t)rows;
}

/* Replaces two vectors with their sums over the ranks, each weighed by its rank's `weight`, and all
 * then over `divisor`. */
static void sum_over_ranks(reel_tensor pair[2], double weight, double divisor, const char *what) {
    reel_tensor own = reel_mul(rl_in_dtype(reel_stack(pair, 2, 0), REEL_F64), reel_scalar(weight));
    reel_tensor all = rl_other_ranks->sum_tensor(what, weight > 0 ? own : reel_full_like(own, 0));
    reel_unbind(reel_div(all, reel_scalar(divisor)), 0, 2, pair);
}

/* The variance is the mean square less the squared mean, which f64 can afford. */
static reel_tensor pool_statistics(reel_op_call *call, reel_tensor variance, int64_t own_rows,
                                   int64_t rows) {
    reel_dtype dtype = reel_dtype_of(variance);
    reel_tensor mean = rl_in_dtype(call->out[MEAN], REEL_F64);
    reel_tensor moments[] = {mean, reel_fma(mean, mean, rl_in_dtype(variance, REEL_F64))};
    sum_over_ranks(moments, (double)own_rows, (double)rows, "batch_norm");
    call->out[MEAN] = rl_copy(rl_in_dtype(moments[0], dtype));
    return rl_in_dtype(reel_relu(reel_sub(moments[1], reel_square(moments[0]))), dtype);
}

static bool check_inputs(const reel_op_call *call) {
    const reel_batch_norm_options *options = call->attrs;
    return rl_check_norm_inputs(call, options->eps) &&
           rl_check_running(call, options->training, options->momentum);
}

/* Sets out[MEAN] and returns the variance. */
static reel_tensor find_statistics(reel_op_call *call, const rl_view *x) {
    reel_dtype dtype = rl_compute_dtype(x->dtype);
    if (!((const reel_batch_norm_options *)call->attrs)->training) {
        call->out[MEAN] = rl_copy(rl_in_dtype(call->in[RUNNING_MEAN], dtype));
        return rl_in_dtype(call->in[RUNNING_VAR], dtype);
    }
    if (x->layout.shape.dim[0] == 0)
        return call->out[MEAN] = reel_ones(REEL_SHAPE(x->layout.shape.dim[1]), dtype);
    call->out[MEAN] = per_channel(x);
    reel_tensor variance = per_channel(x);
    rl_view mean_view = rl_read(call->out[MEAN]), variance_view = rl_read(variance);
    RL_KERNEL(channel_moments, x, &mean_view, &variance_view);
    return variance;
}

static void batch_norm_forward(reel_op_call *call) {
    const reel_batch_norm_options *options = call->attrs;
    if (!check_inputs(call)) return;
    reel_shape shape = reel_shape_of(call->in[X]);
    int64_t rows = count_rows(call, &shape);
    if (!RL_REQUIRE(!options->training || rows != 1, REEL_ERROR_SHAPE,
                    "training needs more than one value per channel, but the input has shape %s",
                    RL_SHAPE_TEXT(shape)))
        return;
    call->out[ROWS] = reel_integer(rows);
    rl_view x = as_rows(rl_read_channels_last(call->in[X]));
    reel_dtype dtype = rl_compute_dtype(x.dtype);
    reel_tensor weight = call->in[WEIGHT], bias = call->in[BIAS],
                variance = find_statistics(call, &x);
    if (spans_ranks(call) && rows > 0)
        variance = pool_statistics(call, variance, values_per_channel(&shape), rows);
    call->out[INVERSE_STD] = reel_rsqrt(reel_add(variance, reel_scalar(options->eps)));
    call->out[SCALE] = weight ? reel_mul(call->out[INVERSE_STD], rl_in_dtype(weight, dtype))
                              : call->out[INVERSE_STD];
    call->out[SHIFT] = bias ? rl_copy(rl_in_dtype(bias, dtype)) : reel_full_like(variance, 0);
    rl_channel_norm norm = describe(call, x);
    rl_view y = as_rows(rl_output(call, Y, x.dtype, rl_channels_last(&shape)));
    RL_KERNEL(channel_norm, &norm, &y);
    if (options->training && call->in[RUNNING_MEAN] && rows > 0)
        rl_update_running(call, (rl_moments){call->out[MEAN], variance}, rows, options->momentum);
}

/* In training the statistics depend on x too, so with r = inverse_std and M rows,
 *     dx = scale * (g - sum(g) / M - (x - mean) r^2 sum(g (x - mean)) / M).
 * Over ranks, each g counts as its pass will in the step, and the sums return to this rank's terms.
 */
static void input_gradient(reel_op_call *call, const rl_channel_norm *norm, const rl_view *dy,
                           reel_tensor sum, reel_tensor centred_sum) {
    reel_tensor slope = reel_full_like(sum, 0), offset = slope;
    if (((const reel_batch_norm_options *)call->attrs)->training) {
        reel_tensor sums[] = {sum, centred_sum};
        double weight = rl_pass_weight(call);
        if (spans_ranks(call))
            sum_over_ranks(sums, weight, weight > 0 ? weight : 1, "the gradient of batch_norm");
        reel_tensor share = reel_neg(reel_div(call->out[SCALE], call->out[ROWS]));
        slope = reel_mul(share, reel_mul(rl_in_dtype(sums[1], reel_dtype_of(sum)),
                                         reel_square(call->out[INVERSE_STD])));
        offset = reel_mul(share, rl_in_dtype(sums[0], reel_dtype_of(sum)));
    }
    call->grad_in[X] = rl_empty(dy->dtype, rl_channels_last(&call->in_shape[X]));
    rl_view slope_view = rl_read(slope), offset_view = rl_read(offset),
            dx = as_rows(rl_read(call->grad_in[X]));
    RL_KERNEL(channel_norm_grad, norm, dy, &slope_view, &offset_view, &dx);
}

static void batch_norm_backward(reel_op_call *call) {
    rl_channel_norm norm = describe(call, as_rows(rl_read_channels_last(call->in[X])));
    rl_view dy = as_rows(rl_read_channels_last(call->grad_out[Y]));
    reel_tensor sum = per_channel(&norm.x), centred_sum = per_channel(&norm.x);
    rl_view sum_view = rl_read(sum), centred_view = rl_read(centred_sum);
    RL_KERNEL(channel_sums, &norm, &dy, &sum_view, &centred_view);
    call->grad_in[BIAS] = sum;
    call->grad_in[WEIGHT] = reel_mul(centred_sum, call->out[INVERSE_STD]);
    if (call->needs_grad[X]) input_gradient(call, &norm, &dy, sum, centred_sum);
}

static void batch_norm_twin(reel_op_call *call) {
    const reel_batch_norm_options *options = call->attrs;
    if (!RL_REQUIRE(!spans_ranks(call), REEL_ERROR_GRADIENT,
                    "synchronized batch norm has no second derivative"))
        return;
    int rank = call->in_shape[X].rank;
    reel_tensor x = rl_widen(call->in[X]), g = rl_widen(call->grad_out[Y]);
    rl_norm_statistics used = {RL_FIXED_STATISTICS, rl_along_channels(call->out[MEAN], rank),
                               rl_along_channels(call->out[INVERSE_STD], rank)};
    if (options->relu)
        g = rl_relu_gradient(g, reel_fma(reel_sub(x, used.mean),
                                         rl_along_channels(call->out[SCALE], rank),
                                         rl_along_channels(call->out[SHIFT], rank)));
    if (options->training)
        used = rl_statistics_from(rl_find_moments(x, RL_WHOLE_BATCH), RL_WHOLE_BATCH, options->eps);
    rl_norm_gradients(call, x, g, used);
}

RL_OP(batch_norm, .forward = batch_norm_forward, .backward = batch_norm_backward,
      .twin = batch_norm_twin, .attrs_size = sizeof(reel_batch_norm_options),
      .saves = {REEL_IN(X) | REEL_IN(WEIGHT) | STATISTICS, REEL_IN(X) | STATISTICS,
                REEL_IN(X) | STATISTICS},
      .optional = ~REEL_IN(X), .no_grad = STATISTICS);

reel_tensor reel_batch_norm_with(reel_tensor x, const reel_batch_norm_options *options) {
    RL_READ_OPTIONS(reel_batch_norm_options, chosen, REEL_BATCH_NORM_DEFAULTS_, options);
    return RL_APPLY(batch_norm, &chosen, OUTPUTS, x, chosen.weight, chosen.bias,
                    chosen.running_mean, chosen.running_var);
}

RL_DEFINE_DEFAULTS(reel_batch_norm_defaults, reel_batch_norm_options, REEL_BATCH_NORM_DEFAULTS_)
