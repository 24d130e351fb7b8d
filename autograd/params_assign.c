/* Overwriting a list of tensors as one transaction. */
#include "autograd/params.h"
#include "autograd/state.h"
#include "autograd/tape.h"

reel_tensor rl_stage(const rl_array *like, reel_tensor value, const char *what) {
    if (!RL_REQUIRE(value, REEL_ERROR_ARGUMENT, "the new value of '%s' is NULL", what))
        return rl_invalid;
    const rl_array *given = rl_array_of(rl_on_device(value, like->storage->device));
    if (!RL_REQUIRE(rl_same_shape(&given->layout.shape, &like->layout.shape), REEL_ERROR_SHAPE,
                    "'%s' has shape %s, but its new value has %s", what,
                    RL_SHAPE_TEXT(like->layout.shape), RL_SHAPE_TEXT(given->layout.shape)))
        return rl_invalid;
    rl_layout layout = rl_dense_like(&like->layout.shape, &like->layout);
    return reel_materialize(rl_wrap(rl_defer(RL_CAST, like->dtype, &layout, given, 1)));
}

/* A GPU compiles the copy of a dtype when it first runs it, and that can fail. */
static void rehearse_copy(const rl_array *like) {
    rl_array one = rl_constant(like->storage->device, like->dtype, &(rl_layout){0}, (rl_number){0});
    rl_compute_into(&one, RL_CAST, &one, 1);
    rl_array_drop(&one);
}

void rl_commit(const rl_params *params, const reel_tensor *staged, int count) {
    const rl_array *last = NULL;
    for (int i = 0; i < count && reel_ok(); i++) {
        const rl_tensor *target = params->list.items[i].tensor;
        const rl_array *array = &target->array;
        if (!staged[i]) continue;
        rl_prepare_restore(rl_handle_of(target), staged[i]);
        if (!last || last->dtype != array->dtype || last->storage->device != array->storage->device)
            rehearse_copy(last = array);
    }
    for (int i = 0; i < count && reel_ok(); i++)
        if (staged[i]) rl_restore(rl_handle_of(params->list.items[i].tensor), staged[i]);
}

reel_status reel_params_assign(reel_params params, reel_params values) {
    const rl_params *self = rl_use(params, &rl_params_class);
    if (!self || !rl_use(values, &rl_params_class)) return reel_error_status();
    reel_scope scope = rl_scope_enter_plain(NULL);
    reel_tensor *staged = rl_calloc((size_t)self->list.count, sizeof(reel_tensor));
    for (int i = 0; staged && i < self->list.count; i++) {
        const rl_param *param = &self->list.items[i];
        const rl_node *source = param->tensor->source.node;
        if (RL_REQUIRE(!source || !source->op, REEL_ERROR_GRADIENT,
                       "'%s' is the result of %s, and the tape cannot record a write to it",
                       param->name, source->op->name))
            staged[i] =
                rl_stage(&param->tensor->array, reel_params_get(values, param->name), param->name);
    }
    if (staged) rl_commit(self, staged, self->list.count);
    free(staged);
    return rl_scope_leave(scope);
}
