/* Tensors from numbers. */
#include "autograd/tensor.h"

static reel_tensor filled(rl_device *device, reel_dtype dtype, rl_layout layout, double value) {
    rl_number rounded = rl_convert_number((rl_number){.real = value}, REEL_F64, dtype);
    return rl_wrap(rl_constant(device, dtype, &layout, rounded));
}

reel_tensor reel_full(reel_shape shape, double value, reel_dtype dtype) {
    if (!rl_check_shape(&shape) || !rl_check_dtype(dtype)) return rl_invalid;
    return filled(rl_default_device(), dtype, rl_row_major(&shape), value);
}

reel_tensor reel_zeros(reel_shape shape, reel_dtype dtype) { return reel_full(shape, 0, dtype); }
reel_tensor reel_ones(reel_shape shape, reel_dtype dtype) { return reel_full(shape, 1, dtype); }

reel_tensor reel_full_like(reel_tensor x, double value) {
    const rl_tensor *model = rl_tensor_use(x);
    if (!model) return rl_invalid;
    const rl_layout *layout = &model->array.layout;
    return filled(model->array.storage->device, model->array.dtype,
                  rl_has_repeats(layout) ? rl_row_major(&layout->shape)
                                         : rl_dense_like(&layout->shape, layout),
                  value);
}

reel_tensor reel_zeros_like(reel_tensor x) { return reel_full_like(x, 0); }
reel_tensor reel_ones_like(reel_tensor x) { return reel_full_like(x, 1); }

static reel_tensor weak(reel_dtype dtype, rl_number value) {
    rl_array array = rl_constant(rl_default_device(), dtype, &(rl_layout){0}, value);
    array.weak = true;
    return rl_wrap(array);
}

reel_tensor reel_scalar(double value) { return weak(REEL_F64, (rl_number){.real = value}); }
reel_tensor reel_integer(int64_t value) { return weak(REEL_I64, (rl_number){.integer = value}); }

reel_tensor reel_arange(int64_t count, reel_dtype dtype) {
    rl_device *device = rl_default_device();
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    reel_tensor values = rl_empty(REEL_I64, rl_row_major(&REEL_SHAPE(count)));
    int64_t *data = rl_read(values).data;
    for (int64_t i = 0; data && i < count; i++) data[i] = i;
    rl_check_dtype(dtype);
    return rl_scope_leave_returning(scope, rl_in_dtype(rl_on_device(values, device), dtype));
}
