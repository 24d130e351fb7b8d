/* The tensor object: its lifetime, its facts, and conversions below the tape. */
#include "autograd/tensor.h"

#include "autograd/tape.h"

static void destroy(void *object) {
    rl_tensor *self = object;
    rl_array_drop(&self->array);
    rl_node_drop(self->source.node);
}

static void list_state(void *self, reel_visitor *visitor) {
    reel_visit_tensor(visitor, "value", rl_handle_of(self));
}

const rl_class rl_tensor_class = {"tensor", destroy, list_state};

reel_tensor rl_wrap(rl_array array) {
    rl_tensor *tensor = rl_object_new(&rl_tensor_class, sizeof *tensor);
    if (tensor)
        tensor->array = array;
    else
        rl_array_drop(&array);
    return rl_handle_of(tensor);
}

const rl_array *rl_array_of(reel_tensor x) {
    static const rl_array none;
    const rl_tensor *tensor = rl_lookup(x, &rl_tensor_class);
    return tensor ? &tensor->array : &none;
}

bool rl_check_may_leave_tape(reel_tensor x) {
    const rl_settings *now = rl_settings_now();
    return RL_REQUIRE(
        !now->in_recorded_rule || now->no_grad || !reel_requires_grad(x), REEL_ERROR_GRADIENT,
        "the rule reads a tensor's memory, so .create_graph cannot record it: give the op a .twin");
}

rl_view rl_read(reel_tensor x) {
    if (!x) return (rl_view){0};
    rl_check_may_leave_tape(x);
    return rl_array_read(rl_array_of(x));
}

static void pass_gradient(reel_op_call *call) { call->grad_in[0] = call->grad_out[0]; }

/* A tensor of `array`, which holds x's values in another form. */
static reel_tensor converted_from(reel_tensor x, rl_array array) {
    static const reel_op conversion = {sizeof(reel_op), "conversion", .backward = pass_gradient};
    reel_tensor result = rl_wrap(array);
    if (!reel_is_grad_enabled() || !reel_ok() || !reel_dtype_is_float(array.dtype) ||
        !reel_requires_grad(x))
        return result;
    rl_tensor *from = rl_tensor_use(x), *to = rl_tensor_use(result);
    rl_node *node = to->source.node = rl_node_new(&conversion, 1, 1, 0);
    if (!node) return rl_invalid;
    node->in->source = (rl_edge){rl_node_hold(from->source.node), from->source.output};
    rl_port_set(node->in, &from->array, false);
    rl_port_set(node->out, &to->array, false);
    return result;
}

reel_tensor reel_materialize(reel_tensor x) {
    rl_array_read(rl_array_of(x));
    return reel_ok() ? x : rl_invalid;
}

reel_tensor rl_empty(reel_dtype dtype, rl_layout layout) {
    return rl_wrap(rl_array_new(rl_default_device(), dtype, &layout));
}

reel_tensor rl_restride(reel_tensor x, rl_layout layout, int64_t offset) {
    rl_check_may_leave_tape(x);
    rl_array view = rl_array_share(rl_array_of(x));
    view.layout = layout;
    view.weak = false;
    if (rl_check_shape(&layout.shape) && rl_numel(&layout.shape) > 0) view.offset += offset;
    return rl_wrap(view);
}

reel_tensor rl_in_layout(reel_tensor x, rl_layout layout) {
    const rl_array *array = rl_array_of(x);
    if (rl_same_layout(&array->layout, &layout)) return x;
    return converted_from(x, rl_defer(RL_CAST, array->dtype, &layout, array, 1));
}

/* A constant stays one, so that a program takes it as an argument and not as memory. */
static rl_array constant_as(const rl_array *array, reel_dtype dtype, rl_device *device) {
    rl_number value = rl_convert_number(array->storage->constant, array->dtype, dtype);
    rl_layout layout = rl_dense_like(&array->layout.shape, &array->layout);
    rl_array converted = rl_constant(device, dtype, &layout, value);
    converted.weak = array->weak && dtype == array->dtype;
    return converted;
}

reel_tensor rl_in_dtype(reel_tensor x, reel_dtype dtype) {
    const rl_array *array = rl_array_of(x);
    if (!array->storage || array->dtype == dtype) return x;
    if (array->storage->is_constant)
        return converted_from(x, constant_as(array, dtype, array->storage->device));
    rl_array ready = rl_take_rounded(array, dtype);
    return converted_from(x, ready.storage ? ready : rl_defer(RL_CAST, dtype, NULL, array, 1));
}

reel_tensor rl_on_device(reel_tensor x, rl_device *device) {
    const rl_array *array = rl_array_of(x);
    if (!array->storage || array->storage->device == device) return x;
    if (array->storage->is_constant)
        return converted_from(x, constant_as(array, array->dtype, device));
    return converted_from(x, rl_array_transfer(array, device));
}

reel_tensor rl_copy(reel_tensor x) {
    const rl_array *array = rl_array_of(x);
    return converted_from(x, rl_defer(RL_CAST, array->dtype, NULL, array, 1));
}

reel_shape reel_shape_of(reel_tensor x) { return rl_array_of(x)->layout.shape; }
int reel_rank(reel_tensor x) { return rl_array_of(x)->layout.shape.rank; }
reel_dtype reel_dtype_of(reel_tensor x) { return rl_array_of(x)->dtype; }

int64_t reel_numel(reel_tensor x) {
    const rl_array *array = rl_array_of(x);
    return array->storage ? rl_numel(&array->layout.shape) : 0;
}

reel_device reel_device_of(reel_tensor x) {
    const rl_array *array = rl_array_of(x);
    return array->storage ? array->storage->device->id : REEL_CPU;
}

/* The place of an axis, or -1 with an error. */
static int place_of(const reel_shape *shape, int axis) {
    if (axis >= -shape->rank && axis < shape->rank) return axis < 0 ? axis + shape->rank : axis;
    reel_fail(REEL_ERROR_ARGUMENT, "shape %s has no axis %d", RL_SHAPE_TEXT(*shape), axis);
    return -1;
}

int64_t reel_size(reel_tensor x, int axis) {
    const reel_shape *shape = &rl_array_of(x)->layout.shape;
    int place = place_of(shape, axis);
    return place < 0 ? 0 : shape->dim[place];
}

int64_t reel_stride(reel_tensor x, int axis) {
    const rl_layout *layout = &rl_array_of(x)->layout;
    int place = place_of(&layout->shape, axis);
    return place < 0 ? 0 : layout->stride[place];
}
