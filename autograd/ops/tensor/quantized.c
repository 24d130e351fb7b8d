/* Packing a weight, unpacking it, and the linear layer's product with a packed one. */
#include "autograd/ops/tensor/quantized.h"

#include "autograd/ops/op.h"
#include "backend/flops.h"

enum { PANEL_WEIGHTS = 1 << 22 };

bool rl_check_packed_format(reel_dtype format) {
    return RL_REQUIRE(format == REEL_I8 || format == REEL_I4, REEL_ERROR_DTYPE,
                      "weights are quantized to REEL_I8 or REEL_I4, not %s",
                      reel_dtype_name(format));
}

reel_dtype rl_packed_format(reel_tensor packed) {
    return reel_size(packed, -1) == RL_INT4_BYTES ? REEL_I4 : REEL_I8;
}

static double extreme(reel_tensor (*reduce)(reel_tensor, reel_axes, bool), reel_tensor x) {
    return reel_item(reduce(x, REEL_ALL_AXES, false));
}

bool rl_check_quantizable(reel_tensor weight, const char *name) {
    reel_shape shape = reel_shape_of(weight);
    if (!rl_check_float(weight, name) ||
        !RL_REQUIRE(shape.rank == 2, REEL_ERROR_SHAPE, "%s must be a matrix, not of shape %s", name,
                    RL_SHAPE_TEXT(shape)))
        return false;
    if (rl_numel(&shape) == 0) return true;
    reel_scope scope = rl_scope_enter_plain(NULL);
    double most = extreme(reel_max, weight), least = extreme(reel_min, weight);
    rl_scope_leave(scope);
    double largest = most > -least ? most : least;
    return RL_REQUIRE(fabs(largest) <= RL_LARGEST_PACKED, REEL_ERROR_NUMERIC,
                      "%s holds %g, but a weight to quantize must be finite and within f16's range "
                      "(%d)",
                      name, largest, RL_LARGEST_PACKED);
}

static reel_tensor row_major(reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    return rl_in_layout(x, rl_row_major(&shape));
}

static reel_tensor pack_on_host(reel_tensor weight, reel_dtype format) {
    reel_shape shape =
        REEL_SHAPE(reel_size(weight, 0), rl_ceil_div(reel_size(weight, 1), RL_PACKED_BLOCK),
                   format == REEL_I4 ? RL_INT4_BYTES : RL_INT8_BYTES);
    reel_tensor packed = rl_empty(REEL_U8, rl_row_major(&shape));
    rl_view from = rl_read(row_major(rl_in_dtype(rl_on_device(weight, rl_cpu()), REEL_F32))),
            to = rl_read(packed);
    if (rl_numel(&shape) > 0) RL_KERNEL(pack, &from, &to);
    return packed;
}

reel_tensor rl_quantize(reel_tensor weight, reel_dtype format, const char *name) {
    if (!rl_check_packed_format(format) || !rl_check_quantizable(weight, name)) return rl_invalid;
    rl_device *device = rl_array_of(weight)->storage->device;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    return rl_scope_leave_returning(scope, rl_on_device(pack_on_host(weight, format), device));
}

reel_tensor reel_quantize(reel_tensor weight, reel_dtype format) {
    RL_COMPOSITE("quantize", weight, rl_quantize(weight, format, "the weight"));
}

static bool check_packed(reel_tensor packed, int64_t in) {
    reel_shape shape = reel_shape_of(packed);
    return RL_REQUIRE(reel_dtype_of(packed) == REEL_U8 && shape.rank == 3 &&
                          (shape.dim[2] == RL_INT4_BYTES || shape.dim[2] == RL_INT8_BYTES),
                      REEL_ERROR_DTYPE,
                      "a packed weight is u8 [out, blocks, %d or %d], as reel_quantize makes it, "
                      "not %s %s",
                      RL_INT8_BYTES, RL_INT4_BYTES, reel_dtype_name(reel_dtype_of(packed)),
                      RL_SHAPE_TEXT(shape)) &&
           RL_REQUIRE(in >= 0 && in / RL_PACKED_BLOCK + (in % RL_PACKED_BLOCK > 0) == shape.dim[1],
                      REEL_ERROR_SHAPE,
                      "%" PRId64 " inputs do not fit a packed weight of %" PRId64 " blocks of %d",
                      in, shape.dim[1], RL_PACKED_BLOCK);
}

/* As the backends take it; copied only if it must be. */
static rl_view packed_view(reel_tensor packed) {
    rl_view view = rl_read(packed);
    const int64_t *stride = view.layout.stride;
    if (stride[2] == 1 && stride[1] == view.layout.shape.dim[2] &&
        ((uintptr_t)view.data | (uintptr_t)stride[0]) % RL_SCALE_BYTES == 0)
        return view;
    reel_tensor copy = rl_empty(REEL_U8, rl_row_major(&view.layout.shape));
    reel_assign(copy, packed);
    return rl_read(copy);
}

static reel_tensor unpack(reel_tensor packed, int64_t in, reel_dtype dtype) {
    reel_tensor matrix = rl_empty(dtype, rl_row_major(&REEL_SHAPE(reel_size(packed, 0), in)));
    rl_view from = packed_view(packed), to = rl_read(matrix);
    if (reel_numel(matrix) > 0) RL_KERNEL(unpack, &from, &to);
    return matrix;
}

static bool check_unpacked_dtype(reel_dtype dtype) {
    return RL_REQUIRE(reel_dtype_is_float(dtype), REEL_ERROR_DTYPE,
                      "weights unpack to a floating-point dtype, not %s", reel_dtype_name(dtype));
}

reel_tensor reel_dequantize(reel_tensor packed, int64_t in, reel_dtype dtype) {
    RL_COMPOSITE("dequantize", packed,
                 check_packed(packed, in) && check_unpacked_dtype(dtype) ? unpack(packed, in, dtype)
                                                                         : rl_invalid);
}

/* The op is x W^T + bias, or for a gradient x W. Each is the other's gradient. */
typedef struct direction {
    bool is_gradient;
    int64_t in; /* W's columns */
} direction;

/* The result's columns from `first` to `end`. Those of a gradient are whole blocks of W. */
static reel_tensor panel_product(const reel_op_call *call, int64_t first, int64_t end) {
    const direction *way = call->attrs;
    reel_tensor x = call->in[0], packed = call->in[1], bias = call->in[2];
    if (!way->is_gradient)
        return reel_linear(x,
                           unpack(reel_slice(packed, 0, first, end, 1), way->in, reel_dtype_of(x)),
                           bias ? reel_slice(bias, 0, first, end, 1) : NULL);
    reel_tensor blocks =
        reel_slice(packed, 1, first / RL_PACKED_BLOCK, rl_ceil_div(end, RL_PACKED_BLOCK), 1);
    return reel_matmul(x, unpack(blocks, end - first, reel_dtype_of(x)));
}

/* Panels cut the result and never a sum, so nothing is rounded twice. */
static reel_tensor by_panels(const reel_op_call *call, reel_shape shape) {
    int64_t columns = shape.dim[shape.rank - 1], depth = RL_MAX(reel_size(call->in[0], -1), 1);
    int64_t width = RL_MAX(PANEL_WEIGHTS / depth / RL_PACKED_BLOCK, 1) * RL_PACKED_BLOCK;
    if (columns <= width) return panel_product(call, 0, columns);
    reel_tensor result = rl_empty(reel_dtype_of(call->in[0]), rl_row_major(&shape));
    for (int64_t first = 0; first < columns && reel_ok(); first += width) {
        reel_scope panel = rl_scope_enter();
        int64_t end = RL_MIN(first + width, columns);
        reel_assign(reel_slice(result, -1, first, end, 1), panel_product(call, first, end));
        rl_scope_leave(panel);
    }
    return result;
}

static void from_packed_bytes(reel_op_call *call, reel_shape shape, int64_t rows) {
    reel_tensor x = call->in[0], bias = call->in[2];
    rl_packed_linear linear = {rl_read(row_major(x)), packed_view(call->in[1]),
                               rl_output(call, 0, reel_dtype_of(x), rl_row_major(&shape)),
                               rl_read(bias ? row_major(bias) : NULL)};
    linear.x.layout = rl_row_major(&REEL_SHAPE(rows, reel_size(x, -1)));
    linear.out.layout = rl_row_major(&REEL_SHAPE(rows, shape.dim[shape.rank - 1]));
    RL_KERNEL(packed_linear, &linear);
    rl_count_dot_products(&linear.out, linear.x.layout.shape.dim[1]);
}

static void quantized_forward(reel_op_call *call) {
    const direction *way = call->attrs;
    reel_tensor x = call->in[0], packed = call->in[1], bias = call->in[2];
    reel_shape shape = reel_shape_of(x);
    if (!rl_check_float(x, "the input") || !rl_check_same_dtype(x, bias, "the bias") ||
        !RL_REQUIRE(shape.rank > 0, REEL_ERROR_SHAPE, "the input needs at least one axis") ||
        !check_packed(packed, way->in) || !rl_check_vector(bias, reel_size(packed, 0), "the bias"))
        return;
    shape.dim[shape.rank - 1] = way->is_gradient ? way->in : reel_size(packed, 0);
    int64_t rows = way->is_gradient || reel_numel(packed) == 0 ? 0 : reel_numel(x) / way->in;
    if (rows > 0 && rows <= RL_FEW_ROWS)
        from_packed_bytes(call, shape, rows);
    else
        call->out[0] = by_panels(call, shape);
}

static reel_tensor product(direction way, reel_tensor x, reel_tensor packed, reel_tensor bias);

static void quantized_backward(reel_op_call *call) {
    const direction *way = call->attrs;
    if (call->needs_grad[0])
        call->grad_in[0] =
            product((direction){!way->is_gradient, way->in}, call->grad_out[0], call->in[1], NULL);
    call->grad_in[2] = call->grad_out[0];
}

RL_OP(quantized_linear, .forward = quantized_forward, .backward = quantized_backward,
      .cast = REEL_CAST_LOW, .attrs_size = sizeof(direction), .saves = {REEL_IN(1)},
      .optional = REEL_IN(2));

static reel_tensor product(direction way, reel_tensor x, reel_tensor packed, reel_tensor bias) {
    return RL_APPLY(quantized_linear, &way, 1, x, packed, bias);
}

reel_tensor reel_quantized_linear(reel_tensor x, reel_tensor packed, reel_tensor bias) {
    bool has_axes = reel_is_live(x) && reel_rank(x) > 0;
    return product((direction){false, has_axes ? reel_size(x, -1) : 0}, x, packed, bias);
}
