/* Making optimizers, and listing their state. */
#include "optim/optimizer.h"

#include <string.h>

void rl_drop_trained(rl_trained *trained) {
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) rl_array_drop(&trained->state[i]);
    rl_array_drop(&trained->device_steps);
    rl_node_drop(trained->node);
}

static void destroy(void *object) {
    rl_optim *self = object;
    if (self->peers) self->peers->detach(self->peers);
    for (int i = 0; i < self->trained.count; i++) rl_drop_trained(&self->trained.items[i]);
    free(self->trained.items);
    free(self->groups.items);
    free(self->attrs);
    rl_array_drop(&self->refusals);
    rl_array_drop(&self->last_squares);
    rl_drop(self->params);
    rl_drop(self->schedule);
    rl_drop(self->plateau);
}

/* Lists "owner.name" as whichever of the three is given. */
static void visit(reel_visitor *visitor, const char *owner, const char *name, const rl_array *array,
                  int64_t *integer, double *real) {
    char *path = rl_format("%s.%s", owner, name);
    if (array) reel_visit_tensor(visitor, path, rl_wrap(rl_array_share(array)));
    if (integer) reel_visit_i64(visitor, path, integer);
    if (real) reel_visit_f64(visitor, path, real);
    free(path);
}

static void list_trained(const rl_optim *self, rl_trained *trained, reel_visitor *visitor) {
    if (rl_is_fused(self))
        visit(visitor, trained->name, "step", &trained->device_steps, NULL, NULL);
    else
        visit(visitor, trained->name, "step", NULL, &trained->steps, NULL);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) {
        const rl_array *state = &trained->state[i];
        if (state->storage) visit(visitor, trained->name, self->rule.state[i], state, NULL, NULL);
        if (state->storage && self->is_sharded)
            rl_visit_share(visitor, rl_share_in_checkpoints(self, trained, state));
        if (!self->rule.number[i]) continue;
        visit(visitor, trained->name, self->rule.number[i], NULL, NULL, &trained->number[i]);
        if (self->is_sharded) rl_visit_share(visitor, rl_share_in_checkpoints(self, trained, NULL));
    }
}

static void list_state(void *object, reel_visitor *visitor) {
    rl_optim *self = object;
    rl_uncount_refusals(self);
    /* Many kinds keep the same tensors, so this entry's name tells their checkpoints apart. */
    char *kind = rl_format("kind.%s", self->rule.name);
    reel_visit_constant(visitor, kind, 1);
    free(kind);
    reel_visit_i64(visitor, "steps", &self->steps);
    reel_visit_i64(visitor, "skipped_in_a_row", &self->skipped_in_a_row);
    for (int i = 0; i < self->groups.count; i++) {
        char name[32];
        snprintf(name, sizeof name, "groups.%d.lr", i);
        reel_visit_f64(visitor, name, &self->groups.items[i].lr);
    }
    if (self->schedule) reel_visit_object(visitor, "schedule", rl_handle_of(self->schedule));
    if (self->plateau) reel_visit_object(visitor, "plateau", rl_handle_of(self->plateau));
    for (int i = 0; i < self->trained.count; i++)
        list_trained(self, &self->trained.items[i], visitor);
}

const rl_class rl_optim_class = {"optimizer", destroy, list_state};

static void enrol(rl_optim *self, const rl_param *param) {
    const rl_array *array = &param->tensor->array;
    if (!self->device) self->device = array->storage->device;
    if (RL_REQUIRE(array->storage->device == self->device, REEL_ERROR_DEVICE,
                   "'%s' is on %s, but the optimizer's other parameters are on %s", param->name,
                   array->storage->device->name, self->device->name) &&
        RL_REQUIRE(rl_is_dense(&array->layout), REEL_ERROR_ARGUMENT,
                   "'%s' is a view with gaps or repeats: train a reel_clone of it", param->name) &&
        rl_make_leaf(param->tensor) &&
        RL_PUSH(self->trained, (rl_trained){param->name, param->tensor, param->tensor->source.node,
                                            .owned = {0, rl_numel(&array->layout.shape)}}))
        rl_node_hold(param->tensor->source.node);
}

static void make_state(rl_optim *self, double momentum, bool again) {
    if (rl_is_fused(self))
        rl_pack_moments(self, self->update.rule != RL_SGD ? 2 : momentum != 0);
    else
        rl_start_rule(self, momentum, again);
    self->has_momentum = reel_ok() && momentum != 0;
}

void rl_allow_momentum(rl_optim *optim, double momentum) {
    if (momentum != 0 && !optim->has_momentum) make_state(optim, momentum, true);
}

reel_optim rl_optim_new(reel_params params, const reel_rule *rule,
                        const reel_optim_options *options, rl_update update) {
    rl_group group = {options->lr, options->weight_decay, options->momentum};
    update.clip_norm = options->clip_norm;
    update.clip_value = options->clip_value;
    if (!rl_check_group(rule, &update, &group) ||
        !RL_REQUIRE(update.clip_norm >= 0 && update.clip_value >= 0, REEL_ERROR_ARGUMENT,
                    "clip_norm (%g) and clip_value (%g) must be at least 0", update.clip_norm,
                    update.clip_value) ||
        !RL_REQUIRE(reel_params_count(params) > 0, REEL_ERROR_ARGUMENT,
                    "an optimizer needs at least one parameter"))
        return rl_invalid;
    rl_optim *self = rl_object_new(&rl_optim_class, sizeof *self);
    if (!self || !RL_PUSH(self->groups, group)) return rl_invalid;
    self->rule = *rule;
    self->update = update;
    self->maximize = options->maximize;
    self->attrs = rule->attrs_size ? rl_calloc(1, rule->attrs_size) : NULL;
    if (self->attrs) memcpy(self->attrs, options->attrs, rule->attrs_size);
    reel_scope scope = rl_scope_enter();
    /* A copy, so that later changes to the caller's list do not reach the optimizer. */
    self->params = rl_hold(rl_use(reel_params_matching(params, "*"), &rl_params_class));
    for (int i = 0; self->params && i < self->params->list.count; i++)
        enrol(self, &self->params->list.items[i]);
    make_state(self, group.momentum, false);
    rl_pack(self);
    rl_scope_leave(scope);
    return rl_handle_of(self);
}

rl_trained *rl_find_trained(const rl_optim *optim, const rl_tensor *tensor, const char *name) {
    int place = rl_index_find(&optim->params->places, tensor);
    return RL_REQUIRE(place >= 0 && place < optim->trained.count, REEL_ERROR_ARGUMENT,
                      "'%s' is not one of this optimizer's parameters", name)
               ? &optim->trained.items[place]
               : NULL;
}

reel_tensor reel_optim_state(reel_optim optim, reel_tensor parameter, const char *name) {
    const rl_optim *self = rl_use(optim, &rl_optim_class);
    const rl_tensor *tensor = rl_tensor_use(parameter);
    const rl_trained *trained = self && tensor ? rl_find_trained(self, tensor, "parameter") : NULL;
    if (!trained || !rl_check_whole(self)) return rl_invalid;
    for (int i = 0; name && i < REEL_RULE_MAX_STATE; i++)
        if (trained->state[i].storage && strcmp(self->rule.state[i], name) == 0)
            return rl_copy_as(&trained->state[i], trained->state[i].dtype);
    reel_fail(REEL_ERROR_ARGUMENT, "%s keeps no tensor named '%s' for '%s'", self->rule.name,
              name ? name : "", trained->name);
    return rl_invalid;
}

reel_params reel_optim_params(reel_optim optim) {
    const rl_optim *self = rl_lookup(optim, &rl_optim_class);
    return self && self->params ? self->params->object.handle : rl_invalid;
}

int64_t reel_optim_steps(reel_optim optim) {
    rl_optim *self = rl_lookup(optim, &rl_optim_class);
    if (self) rl_uncount_refusals(self);
    return self ? self->steps : 0;
}
