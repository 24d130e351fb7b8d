/* Overwriting tensors, and copying between them and the caller's memory. That memory is read or
 * written at once, never later. */
#include "autograd/state.h"
#include "autograd/tape.h"

#include <math.h>
#include <reel/ops.h>
#include <string.h>

static bool host_view(const void *data, reel_shape shape, reel_dtype dtype, const int64_t *strides,
                      rl_view *view) {
    if (!rl_check_shape(&shape) || !rl_check_dtype(dtype)) return false;
    *view = (rl_view){(void *)data, dtype, rl_row_major(&shape)};
    if (strides) memcpy(view->layout.stride, strides, (size_t)shape.rank * sizeof *strides);
    return RL_REQUIRE(data || rl_numel(&shape) == 0, REEL_ERROR_ARGUMENT,
                      "the array for a tensor of shape %s is NULL", RL_SHAPE_TEXT(shape));
}

static void convert_on_host(const rl_view *from, const rl_view *to) {
    rl_program program;
    program.steps = 2;
    program.inputs = program.outputs = program.output[0] = 1;
    program.step[0] = (rl_step){RL_INPUT, from->dtype};
    program.step[1] = (rl_step){RL_CAST, to->dtype, .operands = 1};
    RL_RUN(rl_cpu(), map, &program, from, to);
}

static reel_tensor from_host(const rl_view *host, reel_dtype dtype) {
    rl_layout layout = rl_row_major(&host->layout.shape);
    reel_tensor copy = rl_wrap(rl_array_new(rl_cpu(), dtype, &layout));
    rl_view to = rl_read(copy);
    convert_on_host(host, &to);
    return copy;
}

reel_tensor reel_from_strided(const void *data, reel_shape shape, reel_dtype dtype,
                              const int64_t *strides) {
    rl_view host;
    if (!host_view(data, shape, dtype, strides, &host)) return rl_invalid;
    reel_scope scope = rl_scope_enter();
    return rl_scope_leave_returning(scope,
                                    rl_on_device(from_host(&host, dtype), rl_default_device()));
}

reel_tensor reel_from_array(const void *data, reel_shape shape, reel_dtype dtype) {
    return reel_from_strided(data, shape, dtype, NULL);
}

static bool check_writable(const rl_layout *layout) {
    return RL_REQUIRE(!rl_has_repeats(layout), REEL_ERROR_ARGUMENT,
                      "cannot write to an array of shape %s whose elements share memory (an axis "
                      "has stride 0, as after reel_expand)",
                      RL_SHAPE_TEXT(layout->shape));
}

reel_status reel_copy_out(reel_tensor x, void *data, reel_dtype dtype, const int64_t *strides) {
    rl_view host;
    if (!host_view(data, reel_shape_of(x), dtype, strides, &host) || !check_writable(&host.layout))
        return reel_error_status();
    reel_scope scope = rl_scope_enter();
    rl_view from = rl_read(rl_on_device(x, rl_cpu()));
    convert_on_host(&from, &host);
    return rl_scope_leave(scope);
}

reel_status reel_to_array(reel_tensor x, void *data, reel_shape shape, reel_dtype dtype) {
    reel_shape own = reel_shape_of(x);
    if (!rl_check_shape(&shape) ||
        !RL_REQUIRE(rl_same_shape(&own, &shape), REEL_ERROR_SHAPE,
                    "a tensor of shape %s does not fit an array of shape %s", RL_SHAPE_TEXT(own),
                    RL_SHAPE_TEXT(shape)))
        return reel_error_status();
    return reel_copy_out(x, data, dtype, NULL);
}

/* NULL means failure, so a tensor with no elements must have some other address. */
static void *address_of(reel_tensor x) {
    static max_align_t no_values;
    void *data = rl_read(x).data;
    return !reel_ok() ? NULL : data ? data : &no_values;
}

const void *reel_host_values(reel_tensor x, reel_dtype dtype) {
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    reel_tensor values = reel_contiguous(reel_cast(rl_on_device(x, rl_cpu()), dtype));
    return address_of(rl_scope_leave_returning(scope, values));
}

reel_tensor reel_host_tensor(reel_shape shape, reel_dtype dtype, void **values) {
    if (values) *values = NULL;
    if (!RL_REQUIRE(values, REEL_ERROR_ARGUMENT, "the place for the values' address is NULL") ||
        !rl_check_shape(&shape) || !rl_check_dtype(dtype))
        return rl_invalid;
    rl_layout layout = rl_row_major(&shape);
    reel_tensor x = rl_wrap(rl_array_new(rl_cpu(), dtype, &layout));
    *values = address_of(x);
    return x;
}

double reel_item(reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    double value = NAN;
    if (RL_REQUIRE(rl_numel(&shape) == 1, REEL_ERROR_SHAPE,
                   "reel_item needs one element, but the shape is %s", RL_SHAPE_TEXT(shape)))
        reel_copy_out(x, &value, REEL_F64, NULL);
    return value;
}

static void overwrite(const rl_array *target, reel_tensor value) {
    const reel_shape *shape = &rl_array_of(value)->layout.shape;
    if (check_writable(&target->layout) &&
        RL_REQUIRE(rl_broadcasts_to(shape, &target->layout.shape), REEL_ERROR_SHAPE,
                   "cannot assign shape %s to shape %s", RL_SHAPE_TEXT(*shape),
                   RL_SHAPE_TEXT(target->layout.shape)))
        rl_compute_into(target, RL_CAST, rl_array_of(rl_on_device(value, target->storage->device)),
                        1);
}

static bool check_unrecorded(bool followed) {
    return RL_REQUIRE(
        !followed || !reel_is_grad_enabled(), REEL_ERROR_GRADIENT,
        "the tape cannot record a write to or from a tensor that requires a gradient: "
        "call reel_no_grad first, or use reel_detach");
}

reel_status reel_assign(reel_tensor x, reel_tensor value) {
    if (!check_unrecorded(reel_requires_grad(x) || reel_requires_grad(value)))
        return reel_error_status();
    reel_scope scope = rl_scope_enter();
    overwrite(rl_array_of(x), value);
    return rl_scope_leave(scope);
}

reel_status reel_copy_in(reel_tensor x, const void *data, reel_dtype dtype,
                         const int64_t *strides) {
    const rl_tensor *target = rl_tensor_use(x);
    rl_view host;
    if (!target || !check_unrecorded(target->source.node && target->source.node->op) ||
        !host_view(data, target->array.layout.shape, dtype, strides, &host))
        return reel_error_status();
    reel_scope scope = rl_scope_enter();
    overwrite(&target->array, from_host(&host, target->array.dtype));
    return rl_scope_leave(scope);
}

reel_tensor rl_prepare_restore(reel_tensor target, reel_tensor value) {
    const rl_tensor *tensor = rl_tensor_use(target);
    if (!tensor || !check_writable(&tensor->array.layout)) return rl_invalid;
    reel_tensor prepared = reel_materialize(rl_on_device(value, tensor->array.storage->device));
    return rl_settle(tensor->array.storage) ? prepared : rl_invalid;
}

void rl_restore(reel_tensor target, reel_tensor prepared) {
    rl_compute_into(rl_array_of(target), RL_CAST, rl_array_of(prepared), 1);
}
