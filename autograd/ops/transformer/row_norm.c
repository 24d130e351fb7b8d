/* Layer and RMS normalisation. */
#include "autograd/ops/autocast.h"
#include "autograd/ops/op.h"

#include <float.h>

enum { X, WEIGHT, BIAS };
enum { Y, INVERSE_STD, MEAN }; /* RMS norm has no third output */
enum {
    INPUTS = REEL_IN(X) | REEL_IN(WEIGHT) | REEL_IN(BIAS),
    STATISTICS = REEL_OUT(INVERSE_STD) | REEL_OUT(MEAN)
};

typedef struct normalisation {
    reel_shape shape;
    double eps;
    reel_dtype products; /* the dtype that autocast gives them, since y usually goes into one */
} normalisation;

static bool check_parameter(reel_tensor parameter, const reel_shape *shape, const char *name) {
    reel_shape given = parameter ? reel_shape_of(parameter) : *shape;
    return (!parameter || rl_check_float(parameter, name)) &&
           RL_REQUIRE(rl_same_shape(&given, shape), REEL_ERROR_SHAPE,
                      "%s must have shape %s, not %s", name, RL_SHAPE_TEXT(*shape),
                      RL_SHAPE_TEXT(given));
}

static bool check_inputs(const reel_op_call *call) {
    const normalisation *self = call->attrs;
    reel_shape whole = reel_shape_of(call->in[X]);
    if (!rl_check_float(call->in[X], "the input") || !rl_check_shape(&self->shape)) return false;
    bool fits = self->shape.rank > 0 && self->shape.rank <= whole.rank;
    for (int i = 1; fits && i <= self->shape.rank; i++)
        fits = self->shape.dim[self->shape.rank - i] == whole.dim[whole.rank - i];
    return RL_REQUIRE(
               fits, REEL_ERROR_SHAPE,
               "the input's shape %s must end with the normalised shape %s, of at least one axis",
               RL_SHAPE_TEXT(whole), RL_SHAPE_TEXT(self->shape)) &&
           RL_REQUIRE(self->eps >= 0, REEL_ERROR_ARGUMENT, "eps must be at least 0, not %g",
                      self->eps) &&
           check_parameter(call->in[WEIGHT], &self->shape, "the weight") &&
           check_parameter(call->in[BIAS], &self->shape, "the bias");
}

/* A tensor's elements as dense rows of `length`, in `dtype`. NULL is absent. */
static rl_view as_rows(reel_tensor x, reel_dtype dtype, int64_t length) {
    if (!x) return (rl_view){0};
    rl_view view = rl_read(reel_contiguous(rl_in_dtype(x, dtype)));
    view.layout = rl_row_major(&REEL_SHAPE(reel_numel(x) / RL_MAX(length, 1), length));
    return view;
}

static rl_view as_vector(reel_tensor x, reel_dtype dtype) {
    rl_view view = as_rows(x, dtype, 1);
    if (x) rl_remove_axis(&view.layout, 1);
    return view;
}

static rl_row_norm describe(const reel_op_call *call) {
    const normalisation *self = call->attrs;
    reel_dtype dtype = reel_dtype_of(call->in[X]), wide = rl_compute_dtype(dtype);
    return (rl_row_norm){as_rows(call->in[X], dtype, rl_numel(&self->shape)),
                         as_vector(call->in[WEIGHT], wide),
                         as_vector(call->in[BIAS], wide),
                         rl_read(call->outputs > MEAN ? call->out[MEAN] : NULL),
                         rl_read(call->out[INVERSE_STD]),
                         self->eps};
}

/* The kernel's y as an expression, which is computed only if something wants it in f32. */
static reel_tensor deferred_y(const reel_op_call *call) {
    const normalisation *self = call->attrs;
    reel_tensor y = call->in[X];
    reel_shape per_row = reel_shape_of(y);
    for (int i = 1; i <= self->shape.rank; i++) per_row.dim[per_row.rank - i] = 1;
    y = reel_contiguous(y);
    if (call->outputs > MEAN) y = reel_sub(y, reel_reshape(call->out[MEAN], per_row));
    y = reel_mul(y, reel_reshape(call->out[INVERSE_STD], per_row));
    if (call->in[WEIGHT]) y = reel_mul(y, rl_in_dtype(call->in[WEIGHT], REEL_F32));
    return call->in[BIAS] ? reel_add(y, rl_in_dtype(call->in[BIAS], REEL_F32)) : y;
}

static void row_norm_forward(reel_op_call *call) {
    if (!check_inputs(call)) return;
    reel_shape shape = reel_shape_of(call->in[X]);
    const normalisation *self = call->attrs;
    reel_dtype dtype = reel_dtype_of(call->in[X]);
    bool rounds = dtype == REEL_F32 && rl_is_half(self->products) && rl_numel(&shape) > 0;
    reel_dtype stored = rounds ? self->products : dtype;
    int64_t length = rl_numel(&self->shape), rows = rl_numel(&shape) / RL_MAX(length, 1);
    reel_tensor written = rl_empty(stored, rl_row_major(&shape));
    for (int i = INVERSE_STD; i < call->outputs; i++)
        rl_output(call, i, rl_compute_dtype(dtype), rl_row_major(&REEL_SHAPE(rows)));
    rl_row_norm norm = describe(call);
    rl_view y = as_rows(written, stored, length);
    if (rows > 0) RL_KERNEL(row_norm, &norm, &y);
    call->out[Y] = rounds ? rl_in_layout(deferred_y(call), rl_row_major(&shape)) : written;
    if (rounds) rl_offer_rounded(rl_array_of(call->out[Y]), rl_array_of(written));
}

static rl_view parameter_gradient(reel_op_call *call, int input, reel_dtype wide) {
    if (!call->needs_grad[input]) return (rl_view){0};
    rl_view view = rl_gradient_memory(call, input, wide, rl_row_major(&call->in_shape[input]));
    view.layout = rl_row_major(&REEL_SHAPE(rl_numel(&call->in_shape[input])));
    return view;
}

/* The order of a GPU's sums depends on alignment, and must not depend on which shortcut was taken.
 */
static rl_view aligned_rows(reel_tensor x, reel_dtype dtype, int64_t length) {
    rl_view rows = as_rows(x, dtype, length);
    return (uintptr_t)rows.data % 16 == 0 ? rows : as_rows(rl_copy(x), dtype, length);
}

static void row_norm_backward(reel_op_call *call) {
    reel_dtype dtype = reel_dtype_of(call->in[X]);
    if (reel_numel(call->in[X]) == 0) {
        for (int i = X; i <= BIAS; i++) call->grad_in[i] = reel_zeros(call->in_shape[i], dtype);
        return;
    }
    rl_row_norm norm = describe(call);
    int64_t length = norm.x.layout.shape.dim[1];
    reel_dtype wide = rl_compute_dtype(dtype);
    rl_layout dense = rl_row_major(&call->in_shape[X]);
    /* A gradient that comes from a product in half precision will go on to another. */
    reel_tensor dy = rl_wrap(rl_before_widening(rl_array_of(call->grad_out[Y])));
    reel_dtype low = reel_dtype_of(dy);
    reel_tensor rounded = low != dtype ? rl_empty(low, dense) : NULL;
    call->grad_in[X] = rl_empty(dtype, dense);
    rl_row_norm_grad grad = {
        aligned_rows(dy, low, length),
        as_rows(call->grad_in[X], dtype, length),
        aligned_rows(dtype == wide ? rl_take_gathered(call, X, dtype) : NULL, dtype, length),
        as_rows(rounded, low, length),
        parameter_gradient(call, WEIGHT, wide),
        parameter_gradient(call, BIAS, wide)};
    RL_KERNEL(row_norm_grad, &norm, &grad);
    if (rounded) rl_offer_rounded(rl_array_of(call->grad_in[X]), rl_array_of(rounded));
}

static reel_tensor composite(const reel_op_call *call) {
    const normalisation *self = call->attrs;
    reel_axes axes = {self->shape.rank};
    for (int i = 0; i < axes.rank; i++) axes.dim[i] = -1 - i;
    reel_tensor x = rl_widen(call->in[X]);
    if (call->outputs > MEAN) x = reel_sub(x, reel_mean(x, axes, true));
    x = reel_mul(
        x, reel_rsqrt(reel_add(reel_mean(reel_square(x), axes, true), reel_scalar(self->eps))));
    if (call->in[WEIGHT]) x = reel_mul(x, call->in[WEIGHT]);
    return call->in[BIAS] ? reel_add(x, call->in[BIAS]) : x;
}

static void row_norm_twin(reel_op_call *call) { rl_differentiate(call, composite); }

#define ROW_NORM(NAME)                                                                             \
    RL_OP(NAME, .forward = row_norm_forward, .backward = row_norm_backward, .twin = row_norm_twin, \
          .cast = REEL_CAST_F32, .attrs_size = sizeof(normalisation),                              \
          .saves = {INPUTS | STATISTICS, INPUTS | STATISTICS, INPUTS | STATISTICS},                \
          .optional = ~REEL_IN(X), .no_grad = STATISTICS)

ROW_NORM(layer_norm);
ROW_NORM(rms_norm);

reel_tensor reel_layer_norm_with(reel_tensor x, reel_shape shape,
                                 const reel_layer_norm_options *options) {
    RL_READ_OPTIONS(reel_layer_norm_options, chosen, REEL_LAYER_NORM_DEFAULTS_, options);
    normalisation attrs = {shape, chosen.eps, rl_autocast_dtype(REEL_CAST_LOW)};
    return RL_APPLY(layer_norm, &attrs, MEAN + 1, x, chosen.weight, chosen.bias);
}

reel_tensor reel_rms_norm_with(reel_tensor x, reel_shape shape,
                               const reel_rms_norm_options *options) {
    RL_READ_OPTIONS(reel_rms_norm_options, chosen, REEL_RMS_NORM_DEFAULTS_, options);
    normalisation attrs = {shape, chosen.eps, rl_autocast_dtype(REEL_CAST_LOW)};
    if (isnan(attrs.eps)) attrs.eps = reel_dtype_of(x) == REEL_F64 ? DBL_EPSILON : FLT_EPSILON;
    return RL_APPLY(rms_norm, &attrs, INVERSE_STD + 1, x, chosen.weight, NULL);
}

RL_DEFINE_DEFAULTS(reel_layer_norm_defaults, reel_layer_norm_options, REEL_LAYER_NORM_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_rms_norm_defaults, reel_rms_norm_options, REEL_RMS_NORM_DEFAULTS_)
