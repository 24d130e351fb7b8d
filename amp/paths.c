/* Works out the path of each op from its plan, its inputs and its device, and counts equal ones. */
#include "amp/amp.h"
#include "autograd/ops/tensor/product.h"
#include "autograd/ops/tensor/quantized.h"
#include "backend/packed.h"

/* The input that says where the op runs, and in what if nothing is cast. NULL if it has none. */
static const rl_array *leading_input(const reel_op_call *call) {
    for (int i = 0; i < call->inputs; i++) {
        const rl_array *array = call->in[i] ? rl_array_of(call->in[i]) : NULL;
        if (array && reel_dtype_is_float(array->dtype) && !rl_array_is_weak(array)) return array;
    }
    return NULL;
}

static bool has_units(rl_device *device, reel_dtype format) {
    return reel_device_support(device->id, format).level == REEL_ON_MATRIX_UNITS;
}

/* Asks what the op itself will ask, under its settings. */
static bool will_pad(const reel_op_path *path, rl_device *device, reel_dtype dtype,
                     rl_units units) {
    rl_product_size size = {path->m, path->n, path->k};
    reel_scope scope = rl_scope_enter_plain(device);
    if (scope.id) rl_settings_now()->units = units;
    bool pads = rl_fit_to_tile(&size, dtype);
    rl_scope_leave(scope);
    return pads;
}

/* A CPU's attention works in f32, and a GPU's convolution has no kernel for f64's units. */
static bool passes_units_by(const reel_op *op, const rl_device *device, reel_dtype format) {
    return device->id.kind == REEL_DEVICE_CPU ? rl_is_op(op, "attention")
                                              : rl_is_op(op, "convolution") && format == REEL_F64;
}

/* path->format comes as the dtype of the operands. */
static void describe_product(reel_op_path *path, const reel_op *op, const reel_op_call *call,
                             rl_device *device, rl_units units) {
    if (rl_is_plain_linear(op) || rl_is_op(op, "matmul"))
        path->padded = will_pad(path, device, path->format, units);
    if (path->format == REEL_F32 && units.tf32) {
        if (has_units(device, REEL_TF32))
            path->format = REEL_TF32;
        else
            path->reason = REEL_REASON_DEVICE;
    }
    if (rl_is_fp8_linear(op)) {
        path->format = REEL_F8_E4M3;
        path->padded = rl_fp8_padded(path->m) != path->m || rl_fp8_padded(path->n) != path->n ||
                       rl_fp8_padded(path->k) != path->k;
    }
    path->on_matrix_units =
        has_units(device, path->format) && !passes_units_by(op, device, path->format);
    if (rl_is_op(op, "quantized_linear") && reel_rank(call->in[1]) == 3) {
        path->format = rl_packed_format(call->in[1]);
        path->on_matrix_units &= path->m > RL_FEW_ROWS;
    }
}

static bool same_path(const reel_op_path *a, const reel_op_path *b) {
    return a->module == b->module && a->format == b->format && a->reason == b->reason &&
           a->m == b->m && a->n == b->n && a->k == b->k && a->padded == b->padded &&
           a->on_matrix_units == b->on_matrix_units && strcmp(a->op, b->op) == 0;
}

static void count(rl_path_log *self, reel_op_path path) {
    for (int i = 0; i < self->paths.count; i++) {
        if (!same_path(&self->paths.items[i], &path)) continue;
        self->paths.items[i].calls++;
        return;
    }
    char *name = rl_format("%s", path.op);
    path.op = name;
    if (!name || !RL_PUSH(self->paths, path)) free(name);
}

void rl_log_path(rl_amp *amp, const reel_op *op, const reel_op_call *call,
                 const rl_decision *decision) {
    const rl_array *input = leading_input(call);
    bool left_alone = op->cast == REEL_CAST_NONE && !rl_is_plain_linear(op) &&
                      decision->reason != REEL_REASON_OP_OVERRIDE;
    if (!input || left_alone || rl_settings_now()->replaying) return;
    const rl_place *place = &amp->places.items[rl_settings_now()->place];
    reel_op_path path = {op->name, place->path, decision->plan.cast, decision->reason, .calls = 1};
    if (path.format == REEL_AUTO || input->dtype == REEL_F64) path.format = input->dtype;
    int64_t sides[3];
    path.is_product = rl_product_sides(op, call, sides);
    if (path.is_product) {
        path.m = sides[0];
        path.n = sides[1];
        path.k = sides[2];
        describe_product(&path, op, call, input->storage->device, decision->plan.units);
    }
    bool as_set = path.reason == REEL_REASON_DTYPE || path.reason == REEL_REASON_MODULE_OVERRIDE;
    if (input->dtype == REEL_F64 && decision->plan.cast != REEL_F64)
        path.reason = REEL_REASON_INPUTS;
    else if (as_set && rl_is_for_linears(place->format) && !rl_is_for_linears(path.format))
        path.reason = REEL_REASON_NOT_A_LAYER;
    pthread_mutex_lock(&amp->trace.lock);
    count(&amp->trace, path);
    pthread_mutex_unlock(&amp->trace.lock);
}

void rl_clear_paths(rl_path_log *self) {
    for (int i = 0; i < self->paths.count; i++) free((char *)self->paths.items[i].op);
    free(self->paths.items);
    self->paths = (__typeof__(self->paths)){0};
}

void reel_amp_trace(reel_amp amp, bool enabled) {
    rl_amp *self = rl_lookup(amp, &rl_amp_class);
    if (!self) return;
    pthread_mutex_lock(&self->trace.lock);
    if (enabled) rl_clear_paths(&self->trace);
    self->trace.on = enabled;
    pthread_mutex_unlock(&self->trace.lock);
}
