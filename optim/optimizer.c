/* Making optimizers, their groups, and their state. */
#include "optim/optimizer.h"

#include "base/options.h"

static void destroy(void *object) {
    rl_optim *self = object;
    for (int i = 0; i < self->trained.count; i++) {
        rl_trained *trained = &self->trained.items[i];
        rl_array_drop(&trained->moment[0]);
        rl_array_drop(&trained->moment[1]);
        rl_array_drop(&trained->steps);
        rl_node_drop(trained->node);
    }
    free(self->trained.items);
    free(self->groups.items);
    rl_array_drop(&self->refusals);
    rl_drop(self->params);
    rl_drop(self->schedule);
}

static void visit_array(reel_visitor *visitor, const char *parameter, const char *name,
                        const rl_array *array) {
    char *path = array->storage ? rl_format("%s.%s", parameter, name) : NULL;
    if (path) reel_visit_tensor(visitor, path, rl_wrap(rl_array_share(array)));
    free(path);
}

static void list_state(void *object, reel_visitor *visitor) {
    rl_optim *self = object;
    rl_uncount_refusals(self);
    reel_visit_i64(visitor, "steps", &self->steps);
    reel_visit_i64(visitor, "skipped_in_a_row", &self->skipped_in_a_row);
    for (int i = 0; i < self->groups.count; i++) {
        char name[32];
        snprintf(name, sizeof name, "groups.%d.lr", i);
        reel_visit_f64(visitor, name, &self->groups.items[i].lr);
    }
    if (self->schedule) reel_visit_object(visitor, "schedule", rl_handle_of(self->schedule));
    for (int i = 0; i < self->trained.count; i++) {
        const rl_trained *trained = &self->trained.items[i];
        visit_array(visitor, trained->name, "step", &trained->steps);
        visit_array(visitor, trained->name,
                    self->update.rule == RL_SGD ? "momentum_buffer" : "exp_avg",
                    &trained->moment[0]);
        visit_array(visitor, trained->name, "exp_avg_sq", &trained->moment[1]);
    }
}

const rl_class rl_optim_class = {"optimizer", destroy, list_state};

/* NaN is in no range. */
static bool check_range(const char *name, double value, double below) {
    return RL_REQUIRE(value >= 0 && value < below, REEL_ERROR_ARGUMENT,
                      "the optimizer's %s must be at least 0 and below %g, not %g", name, below,
                      value);
}

static bool check_group(const rl_update *update, const rl_group *group) {
    bool sgd = update->rule == RL_SGD;
    return check_range("lr", group->lr, INFINITY) &&
           check_range("weight_decay", group->weight_decay, INFINITY) &&
           check_range(sgd ? "momentum" : "beta1", group->momentum, sgd ? INFINITY : 1) &&
           RL_REQUIRE(!update->nesterov || (group->momentum > 0 && update->dampening == 0),
                      REEL_ERROR_ARGUMENT, "nesterov needs a momentum above 0 and no dampening");
}

static bool check_update(const rl_update *update) {
    return check_range("beta2", update->beta2, 1) && check_range("eps", update->eps, INFINITY) &&
           check_range("dampening", update->dampening, INFINITY) &&
           RL_REQUIRE(update->clip_norm >= 0 && update->clip_value >= 0, REEL_ERROR_ARGUMENT,
                      "clip_norm (%g) and clip_value (%g) must be at least 0", update->clip_norm,
                      update->clip_value);
}

static void enrol(rl_optim *self, const rl_param *param) {
    const rl_array *array = &param->tensor->array;
    if (!self->device) self->device = array->storage->device;
    if (RL_REQUIRE(array->storage->device == self->device, REEL_ERROR_DEVICE,
                   "'%s' is on %s, but the optimizer's other parameters are on %s", param->name,
                   array->storage->device->name, self->device->name) &&
        RL_REQUIRE(rl_is_dense(&array->layout), REEL_ERROR_ARGUMENT,
                   "'%s' is a view with gaps or repeats: train a reel_clone of it", param->name) &&
        rl_make_leaf(param->tensor) &&
        RL_PUSH(self->trained,
                (rl_trained){param->name, param->tensor, param->tensor->source.node}))
        rl_node_hold(param->tensor->source.node);
}

static reel_optim optimizer_new(reel_params params, rl_update update, rl_group group) {
    if (!check_update(&update) || !check_group(&update, &group) ||
        !RL_REQUIRE(reel_params_count(params) > 0, REEL_ERROR_ARGUMENT,
                    "an optimizer needs at least one parameter"))
        return rl_invalid;
    rl_optim *self = rl_object_new(&rl_optim_class, sizeof *self);
    if (!self || !RL_PUSH(self->groups, group)) return rl_invalid;
    self->update = update;
    reel_scope scope = rl_scope_enter();
    /* A copy, so that later changes to the caller's list do not reach the optimizer. */
    self->params = rl_hold(rl_use(reel_params_matching(params, "*"), &rl_params_class));
    for (int i = 0; self->params && i < self->params->list.count; i++)
        enrol(self, &self->params->list.items[i]);
    rl_pack(self, update.rule != RL_SGD ? 2 : group.momentum != 0);
    rl_scope_leave(scope);
    return rl_handle_of(self);
}

reel_optim reel_sgd_with(reel_params params, const reel_sgd_options *options) {
    RL_READ_OPTIONS(reel_sgd_options, o, REEL_SGD_DEFAULTS_, options);
    rl_update update = {RL_SGD, .dampening = o.dampening, .nesterov = o.nesterov,
                        .clip_norm = o.clip_norm, .clip_value = o.clip_value};
    return optimizer_new(params, update, (rl_group){o.lr, o.weight_decay, o.momentum});
}

static reel_optim adam_new(reel_params params, rl_update_rule rule, const reel_adam_options *o) {
    rl_update update = {rule, .beta2 = o->beta2, .eps = o->eps, .clip_norm = o->clip_norm,
                        .clip_value = o->clip_value};
    return optimizer_new(params, update, (rl_group){o->lr, o->weight_decay, o->beta1});
}

reel_optim reel_adam_with(reel_params params, const reel_adam_options *options) {
    RL_READ_OPTIONS(reel_adam_options, chosen, REEL_ADAM_DEFAULTS_, options);
    return adam_new(params, RL_ADAM, &chosen);
}

reel_optim reel_adamw_with(reel_params params, const reel_adam_options *options) {
    RL_READ_OPTIONS(reel_adam_options, chosen, REEL_ADAMW_DEFAULTS_, options);
    return adam_new(params, RL_ADAMW, &chosen);
}

RL_DEFINE_DEFAULTS(reel_sgd_defaults, reel_sgd_options, REEL_SGD_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_adam_defaults, reel_adam_options, REEL_ADAM_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_adamw_defaults, reel_adam_options, REEL_ADAMW_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_group_defaults, reel_group_options, REEL_GROUP_DEFAULTS_)

/* NULL, with an error, unless the parameter is the optimizer's and in group 0. */
static rl_trained *ungrouped(const rl_optim *self, const rl_param *param) {
    int place = rl_index_find(&self->params->places, param->tensor);
    if (!RL_REQUIRE(place >= 0, REEL_ERROR_ARGUMENT,
                    "'%s' is not one of this optimizer's parameters", param->name))
        return NULL;
    rl_trained *trained = &self->trained.items[place];
    return RL_REQUIRE(trained->group == 0, REEL_ERROR_ARGUMENT, "'%s' is in group %d already",
                      param->name, trained->group)
               ? trained
               : NULL;
}

static double or_inherited(double value, double inherited) {
    return isnan(value) ? inherited : value;
}

int reel_optim_group_with(reel_optim optim, reel_params params, const reel_group_options *options) {
    RL_READ_OPTIONS(reel_group_options, chosen, REEL_GROUP_DEFAULTS_, options);
    rl_optim *self = rl_use(optim, &rl_optim_class);
    const rl_params *members = rl_use(params, &rl_params_class);
    if (!self || !members) return -1;
    rl_group first = self->groups.items[0];
    rl_group group = {or_inherited(chosen.lr, first.lr),
                      or_inherited(chosen.weight_decay, first.weight_decay),
                      or_inherited(chosen.momentum, first.momentum)};
    for (int i = 0; i < members->list.count; i++) ungrouped(self, &members->list.items[i]);
    if (check_group(&self->update, &group) && group.momentum != 0) rl_ensure_velocity(self);
    if (!reel_ok() || !RL_PUSH(self->groups, group)) return -1;
    for (int i = 0; i < members->list.count; i++) {
        rl_trained *trained = ungrouped(self, &members->list.items[i]);
        if (trained) trained->group = self->groups.count - 1;
    }
    return self->groups.count - 1;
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

rl_group rl_scheduled(const rl_optim *optim, int group) {
    rl_group settings = optim->groups.items[group];
    if (!optim->schedule) return settings;
    rl_schedule_point point = rl_schedule_now(optim->schedule);
    settings.lr *= point.factor;
    settings.momentum = or_inherited(point.momentum, settings.momentum);
    return settings;
}

static rl_optim *with_group(reel_optim optim, int group) {
    rl_optim *self = rl_lookup(optim, &rl_optim_class);
    if (!self || (group >= 0 && group < self->groups.count)) return self;
    reel_fail(REEL_ERROR_ARGUMENT, "there is no group %d in an optimizer with %d", group,
              self->groups.count);
    return NULL;
}

double reel_optim_lr(reel_optim optim, int group) {
    rl_optim *self = with_group(optim, group);
    if (self) rl_uncount_refusals(self);
    return self ? rl_scheduled(self, group).lr : NAN;
}

void reel_optim_set_lr(reel_optim optim, int group, double lr) {
    rl_optim *self = with_group(optim, group);
    if (self && check_range("lr", lr, INFINITY)) self->groups.items[group].lr = lr;
}
