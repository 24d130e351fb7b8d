/* Groups of parameters, and their settings. */
#include "autograd/pin.h"
#include "base/options.h"
#include "optim/optimizer.h"

static bool check_momentum(const reel_rule *rule, double momentum) {
    if (rule->momentum == REEL_MOMENTUM_BETA1) return rl_check_below_1("beta1", momentum);
    return rl_check_setting("momentum", momentum) &&
           RL_REQUIRE(momentum == 0 || rule->momentum != REEL_MOMENTUM_NONE, REEL_ERROR_ARGUMENT,
                      "%s has no momentum to set to %g", rule->name, momentum);
}

bool rl_check_group(const reel_rule *rule, const rl_update *update, const rl_group *group) {
    return rl_check_setting("lr", group->lr) &&
           rl_check_setting("weight_decay", group->weight_decay) &&
           check_momentum(rule, group->momentum) &&
           RL_REQUIRE(!update->nesterov || (group->momentum > 0 && update->dampening == 0),
                      REEL_ERROR_ARGUMENT, "nesterov needs a momentum above 0 and no dampening");
}

/* NULL, with an error, unless the parameter is the optimizer's and in group 0. */
static rl_trained *ungrouped(const rl_optim *self, const rl_param *param) {
    rl_trained *trained = rl_find_trained(self, param->tensor, param->name);
    return trained && RL_REQUIRE(trained->group == 0, REEL_ERROR_ARGUMENT,
                                 "'%s' is in group %d already", param->name, trained->group)
               ? trained
               : NULL;
}

static double or_inherited(double value, double inherited) {
    return isnan(value) ? inherited : value;
}

int reel_optim_group_with(reel_optim optim, reel_params params,
                          const reel_optim_group_options *options) {
    RL_READ_OPTIONS(reel_optim_group_options, chosen, REEL_OPTIM_GROUP_DEFAULTS_, options);
    rl_optim *self = rl_use(optim, &rl_optim_class);
    const rl_params *members = rl_use(params, &rl_params_class);
    if (!self || !members || !rl_check_not_stepping(self)) return -1;
    rl_group first = self->groups.items[0];
    rl_group group = {or_inherited(chosen.lr, first.lr),
                      or_inherited(chosen.weight_decay, first.weight_decay),
                      or_inherited(chosen.momentum, first.momentum)};
    for (int i = 0; i < members->list.count; i++) ungrouped(self, &members->list.items[i]);
    if (rl_check_group(&self->rule, &self->update, &group)) rl_allow_momentum(self, group.momentum);
    if (!reel_ok() || !RL_PUSH(self->groups, group)) return -1;
    for (int i = 0; i < members->list.count; i++) {
        rl_trained *trained = ungrouped(self, &members->list.items[i]);
        if (trained) trained->group = self->groups.count - 1;
    }
    return self->groups.count - 1;
}

RL_DEFINE_DEFAULTS(reel_optim_group_defaults, reel_optim_group_options, REEL_OPTIM_GROUP_DEFAULTS_)

rl_group rl_scheduled(const rl_optim *optim, int group) {
    rl_group settings = optim->groups.items[group];
    if (!optim->schedule) return settings;
    RL_PIN(optim->schedule->object.handle);
    rl_schedule_point point = rl_schedule_at(optim->schedule, optim->schedule->step, group);
    rl_check_setting("the schedule's factor", point.factor);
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
    RL_PIN(optim);
    rl_optim *self = with_group(optim, group);
    if (self) rl_uncount_refusals(self);
    return self ? rl_scheduled(self, group).lr : NAN;
}

void reel_optim_set_lr(reel_optim optim, int group, double lr) {
    rl_optim *self = with_group(optim, group);
    if (self && rl_check_setting("lr", lr)) self->groups.items[group].lr = lr;
}

void reel_optim_scale_lr(reel_optim optim, double factor) {
    rl_optim *self = rl_use(optim, &rl_optim_class);
    if (!self || !rl_check_setting("the rates' factor", factor)) return;
    for (int i = 0; i < self->groups.count; i++) self->groups.items[i].lr *= factor;
}
