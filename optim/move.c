/* Moving an optimizer to another device. All its new memory is made before any old is let go. */
#include "optim/optimizer.h"

static rl_array copy_on(rl_device *device, const rl_array *array) {
    if (!array->storage) return (rl_array){0};
    if (array->storage->is_constant)
        return rl_constant(device, array->dtype, &array->layout, array->storage->constant);
    return rl_array_transfer(array, device);
}

static void move_parameter(const rl_trained *trained, rl_device *device) {
    const rl_array *then = &trained->node->out->value, *now = &trained->tensor->array;
    if (!RL_REQUIRE(then->dtype == now->dtype, REEL_ERROR_ARGUMENT,
                    "'%s' was converted after its optimizer was made: make the optimizer last",
                    trained->name) ||
        now->storage->device == device)
        return;
    reel_scope scope = rl_scope_enter();
    reel_tensor x = rl_handle_of(trained->tensor);
    rl_replace(x, rl_replacement_for(x, rl_on_device(x, device)));
    rl_scope_leave(scope);
}

static rl_trained moved(const rl_trained *trained, rl_device *device) {
    rl_trained copy = *trained;
    copy.node = trained->tensor->source.node;
    rl_node_hold(copy.node);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++)
        copy.state[i] = copy_on(device, &trained->state[i]);
    copy.device_steps = (rl_array){0};
    return copy;
}

static void copy_step_count(const rl_trained *to, const rl_trained *from, rl_device *device) {
    rl_array count = copy_on(device, &from->device_steps);
    if (count.storage) rl_compute_into(&to->device_steps, RL_CAST, &count, 1);
    rl_array_drop(&count);
}

static void move_state(rl_optim *self, rl_device *device) {
    int count = self->trained.count;
    rl_trained *other = rl_calloc((size_t)self->trained.capacity, sizeof *other);
    if (!other) return;
    for (int i = 0; i < count; i++) other[i] = moved(&self->trained.items[i], device);
    rl_optim staged = {.rule = self->rule, .device = device, .trained = {other, count}};
    rl_pack(&staged);
    for (int i = 0; i < count; i++) copy_step_count(&other[i], &self->trained.items[i], device);
    if (reel_ok()) {
        other = self->trained.items;
        self->trained.items = staged.trained.items;
        self->device = device;
        rl_array_drop(&self->refusals);
        self->refusals = rl_array_share(&staged.refusals);
        self->refusals_seen = 0;
        self->faults_seen = staged.faults_seen;
    }
    rl_array_drop(&staged.refusals);
    for (int i = 0; i < count; i++) rl_drop_trained(&other[i]);
    free(other);
}

/* A parameter that has been away and come back is a new leaf. */
static bool is_settled_on(const rl_optim *self, const rl_device *device) {
    for (int i = 0; i < self->trained.count; i++)
        if (self->trained.items[i].node != self->trained.items[i].tensor->source.node) return false;
    return self->device == device;
}

reel_status reel_optim_to_device(reel_optim optim, reel_device device) {
    rl_optim *self = rl_use(optim, &rl_optim_class);
    rl_device *target = self ? rl_device_for(device) : NULL;
    if (!target || is_settled_on(self, target) ||
        !RL_REQUIRE(!self->peers || target == rl_cpu(), REEL_ERROR_DEVICE,
                    "a data-parallel optimizer can move only to the CPU, not to %s", target->name))
        return reel_error_status();
    rl_uncount_refusals(self);
    reel_scope scope = rl_scope_enter_plain(target);
    reel_zero_grad(reel_optim_params(optim));
    for (int i = 0; i < self->trained.count && reel_ok(); i++)
        move_parameter(&self->trained.items[i], target);
    if (reel_ok()) move_state(self, target);
    if (reel_ok() && self->peers) self->peers->follow_to_cpu(self->peers);
    return rl_scope_leave(scope);
}
