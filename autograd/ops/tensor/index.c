/* Gathering and scattering along an axis. Each is the other's gradient. */
#include "autograd/ops/tensor/index.h"
#include "autograd/ops/autocast.h"

/* The backend wants an axis to index along, so a single value is seen as a vector of one. */
static reel_shape at_least_a_vector(reel_shape shape) { return shape.rank ? shape : REEL_SHAPE(1); }

static rl_view with_an_axis(rl_view view) {
    view.layout.shape = at_least_a_vector(view.layout.shape);
    return view;
}

/* The index has the other's rank, and is no larger along any axis but `free_axis`. */
static bool check_fits(const rl_view *index, const rl_view *other, int free_axis,
                       const char *what) {
    const reel_shape *small = &index->layout.shape, *large = &other->layout.shape;
    bool fits = small->rank == large->rank;
    for (int i = 0; fits && i < small->rank; i++)
        fits = i == free_axis || small->dim[i] <= large->dim[i];
    return RL_REQUIRE(fits, REEL_ERROR_SHAPE, "an index of shape %s does not fit %s of shape %s",
                      RL_SHAPE_TEXT(*small), what, RL_SHAPE_TEXT(*large));
}

static void gather_forward(reel_op_call *call) {
    rl_view table = with_an_axis(rl_read(call->in[0])), index = with_an_axis(rl_read(call->in[1]));
    reel_shape shape = reel_shape_of(call->in[1]);
    int axis;
    if (!rl_check_index_dtype(call->in[1]) ||
        !rl_resolve_axis(*(const int *)call->attrs, table.layout.shape.rank, &axis) ||
        !check_fits(&index, &table, axis, "an input"))
        return;
    rl_view values = with_an_axis(rl_output(call, 0, table.dtype, rl_row_major(&shape)));
    RL_KERNEL(gather, &table, axis, &index, &values);
}

static void gather_backward(reel_op_call *call) {
    reel_tensor g = call->grad_out[0], zeros = reel_zeros(call->in_shape[0], reel_dtype_of(g));
    call->grad_in[0] = reel_scatter_add(zeros, *(const int *)call->attrs, call->in[1], g);
}

RL_OP(gather, .forward = gather_forward, .backward = gather_backward, .attrs_size = sizeof(int),
      .saves = {REEL_IN(1)});

reel_tensor reel_gather(reel_tensor x, int axis, reel_tensor index) {
    return RL_APPLY(gather, &axis, 1, x, index);
}

/* Many values may land in one place, so the sums are kept in the compute dtype. */
static void scatter_add_forward(reel_op_call *call) {
    reel_tensor x = call->in[0], source = call->in[2];
    reel_dtype wide = rl_compute_dtype(reel_dtype_of(x));
    if (!rl_check_index_dtype(call->in[1]) || !rl_check_same_dtype(x, source, "the source")) return;
    reel_tensor sums = rl_copy(rl_in_dtype(x, wide));
    rl_view table = with_an_axis(rl_array_write(rl_array_of(sums))),
            index = with_an_axis(rl_read(call->in[1]));
    rl_view values = with_an_axis(rl_read(rl_in_dtype(source, wide)));
    int axis;
    if (!rl_resolve_axis(*(const int *)call->attrs, table.layout.shape.rank, &axis) ||
        !check_fits(&index, &table, axis, "an input") ||
        !check_fits(&index, &values, -1, "a source"))
        return;
    values.layout.shape = index.layout.shape;
    RL_KERNEL(scatter_add, &table, axis, &index, &values);
    call->out[0] = rl_in_dtype(sums, reel_dtype_of(x));
}

static void scatter_add_backward(reel_op_call *call) {
    call->grad_in[0] = call->grad_out[0];
    if (!call->needs_grad[2]) return;
    reel_tensor picked = reel_gather(call->grad_out[0], *(const int *)call->attrs, call->in[1]);
    reel_shape used = at_least_a_vector(reel_shape_of(picked));
    reel_shape whole = at_least_a_vector(call->in_shape[2]);
    if (!rl_same_shape(&used, &whole)) { /* only the corner that the index covers was used */
        reel_pad_amounts rest = {2 * whole.rank};
        for (int axis = 0; axis < whole.rank; axis++)
            rest.amount[2 * (whole.rank - axis) - 1] = whole.dim[axis] - used.dim[axis];
        picked = reel_pad_with(reel_reshape(picked, used), rest, NULL);
    }
    call->grad_in[2] = reel_reshape(picked, call->in_shape[2]);
}

RL_OP(scatter_add, .forward = scatter_add_forward, .backward = scatter_add_backward,
      .attrs_size = sizeof(int), .saves = {0, 0, REEL_IN(1)});

/* Autocast widens the narrower of two dtypes. */
reel_tensor reel_scatter_add(reel_tensor x, int axis, reel_tensor index, reel_tensor source) {
    if (rl_autocast_dtype(REEL_CAST_F32) == REEL_AUTO || reel_dtype_of(x) == reel_dtype_of(source))
        return RL_APPLY(scatter_add, &axis, 1, x, index, source);
    RL_COMPOSITE("scatter_add", x,
                 RL_APPLY(scatter_add, &axis, 1, rl_widen(x), index, rl_widen(source)));
}

/* Whether each index is the last of its equals along the axis. In sorted order, that is where the
 * next one differs. */
static reel_tensor is_last_write(reel_tensor index, int axis) {
    reel_shape shape = reel_shape_of(index);
    for (int i = 0; i < shape.rank; i++)
        if (i != axis && reel_stride(index, i) == 0) index = reel_slice(index, i, 0, 1, 1);
    reel_tensor order, sorted = reel_sort(index, axis, false, &order);
    reel_tensor next[] = {reel_slice(sorted, axis, 1, INT64_MAX, 1),
                          reel_full_like(reel_slice(sorted, axis, 0, 1, 1), -1)};
    reel_tensor last = reel_ne(sorted, reel_cat(next, 2, axis));
    return reel_scatter_add(reel_full_like(last, 0), axis, order, last);
}

/* Clears the places, and adds one value to each. Adding to -0 changes nothing, not even a 0. */
static reel_tensor scatter(reel_tensor x, int given_axis, reel_tensor index, reel_tensor source) {
    reel_shape shape = reel_shape_of(x);
    reel_dtype dtype = reel_dtype_of(x);
    reel_tensor hit = reel_scatter_add(reel_zeros(shape, REEL_BOOL), given_axis, index,
                                       reel_ones(reel_shape_of(index), REEL_BOOL));
    if (rl_array_is_weak(rl_array_of(source))) return reel_where(hit, reel_cast(source, dtype), x);
    rl_view places = with_an_axis((rl_view){.layout = rl_layout_of(index)}),
            values = with_an_axis((rl_view){.layout = rl_layout_of(source)});
    int axis;
    if (!rl_resolve_axis(given_axis, shape.rank, &axis) ||
        !rl_check_same_dtype(x, source, "the source") ||
        !check_fits(&places, &values, -1, "a source"))
        return rl_invalid;
    index = reel_reshape(index, places.layout.shape);
    source = reel_reshape(source, values.layout.shape);
    for (int i = 0; i < values.layout.shape.rank; i++)
        if (reel_size(source, i) > reel_size(index, i))
            source = reel_slice(source, i, 0, reel_size(index, i), 1);
    reel_tensor nothing = reel_full(REEL_NO_DIMS, -0.0, dtype);
    return reel_scatter_add(reel_where(hit, nothing, x), axis, index,
                            reel_where(is_last_write(index, axis), source, nothing));
}

reel_tensor reel_scatter(reel_tensor x, int axis, reel_tensor index, reel_tensor source) {
    RL_COMPOSITE("scatter", x, scatter(x, axis, index, source));
}
