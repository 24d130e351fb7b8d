#include "autograd/ops/tensor/product.h"

#include "backend/flops.h"

static bool is_blas_matrix(const rl_layout *layout) {
    int64_t rows = layout->shape.dim[1], columns = layout->shape.dim[2];
    return (layout->stride[2] == 1 && layout->stride[1] >= columns) ||
           (layout->stride[1] == 1 && layout->stride[2] >= rows);
}

rl_view rl_as_matrices(reel_tensor x, int64_t batch, int64_t rows, int64_t columns) {
    reel_shape shape = REEL_SHAPE(batch, rows, columns), whole = reel_shape_of(x);
    rl_view view = rl_read(x);
    if (reel_ok() && rl_reshape_layout(&view.layout, &shape, &view.layout)) {
        /* An axis of size 1 can have any stride. */
        if (rows == 1) view.layout.stride[1] = view.layout.stride[2] == 1 ? columns : 1;
        if (columns == 1) view.layout.stride[2] = view.layout.stride[1] == 1 ? rows : 1;
        if (is_blas_matrix(&view.layout)) return view;
    }
    view = rl_read(rl_in_layout(x, rl_row_major(&whole)));
    view.layout = rl_row_major(&shape);
    return view;
}

void rl_multiply(rl_view a, rl_view b, reel_tensor bias, bool relu, reel_tensor result) {
    const int64_t *left = a.layout.shape.dim, *right = b.layout.shape.dim;
    if (!reel_ok() || reel_numel(result) == 0) return;
    if (left[2] == 0) {
        reel_tensor value = bias ? bias : reel_integer(0);
        reel_assign(result, relu ? reel_relu(value) : value);
        return;
    }
    rl_matmul product = {a, b, rl_read(result), rl_read(bias ? reel_contiguous(bias) : NULL), relu};
    product.out.layout = rl_row_major(&REEL_SHAPE(left[0], left[1], right[2]));
    product.tf32 = rl_settings_now()->units.tf32;
    RL_KERNEL(matmul, &product);
    rl_count_dot_products(&product.out, left[2]);
}

/* A GPU's tensor cores want rows that start on 16 bytes, and cuBLASLt is several times slower
 * without them. Long rows are faster still on whole cache lines. */
static int64_t aligned_length(int64_t length) {
    enum { ALIGNED = 8, LONG = 1024, CACHE_LINE = 64 };
    return length % ALIGNED == 0 ? length
                                 : rl_round_up(length, length < LONG ? ALIGNED : CACHE_LINE);
}

/* For a small product, the copies cost more than they gain. */
static bool gains_from_alignment(const rl_product_size *size, reel_dtype dtype) {
    return rl_default_device()->id.kind == REEL_DEVICE_CUDA &&
           (rl_is_half(dtype) || (dtype == REEL_F32 && rl_settings_now()->units.tf32)) &&
           (double)size->m * (double)size->n * (double)size->k >= 0x1p28;
}

static int64_t fitted(int64_t length, int32_t multiple, bool aligns) {
    return multiple > 0 ? rl_round_up(length, multiple) : aligns ? aligned_length(length) : length;
}

bool rl_fit_to_tile(rl_product_size *size, reel_dtype dtype) {
    const int32_t *tile = rl_settings_now()->units.tile;
    bool aligns = gains_from_alignment(size, dtype);
    rl_product_size given = *size;
    if (!(aligns || tile[0] || tile[1] || tile[2]) || !given.m || !given.n || !given.k)
        return false;
    *size = (rl_product_size){fitted(given.m, tile[0], false), fitted(given.n, tile[1], aligns),
                              fitted(given.k, tile[2], aligns)};
    return size->m != given.m || size->n != given.n || size->k != given.k;
}

static void write_part(reel_tensor whole, rl_layout part, int64_t offset, reel_tensor value) {
    rl_compute_into(rl_array_of(rl_restride(whole, part, offset)), RL_CAST, rl_array_of(value), 1);
}

reel_tensor rl_zero_padded(reel_tensor x, reel_shape shape) {
    reel_shape own = x ? reel_shape_of(x) : shape;
    if (rl_same_shape(&own, &shape)) return x;
    rl_layout rest = rl_row_major(&shape);
    reel_tensor whole = rl_empty(reel_dtype_of(x), rest);
    for (int axis = 0; axis < shape.rank; axis++) {
        rest.shape.dim[axis] = shape.dim[axis] - own.dim[axis];
        if (rest.shape.dim[axis] > 0)
            write_part(whole, rest, own.dim[axis] * rest.stride[axis],
                       reel_zeros(REEL_NO_DIMS, reel_dtype_of(x)));
        rest.shape.dim[axis] = own.dim[axis];
    }
    write_part(whole, rest, 0, x);
    return whole;
}

reel_tensor rl_corner(reel_tensor x, reel_shape shape) {
    rl_layout layout = rl_layout_of(x);
    layout.shape = shape;
    return rl_restride(x, layout, 0);
}
