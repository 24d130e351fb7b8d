/* Runs an optimizer that is defined by a rule. All the new weights and state are computed beside
 * the old, and only then take their place, so a failure anywhere changes nothing. */
#include "autograd/state.h"
#include "base/options.h"
#include "optim/rules.h"

#include <string.h>

static reel_tensor widened(const rl_array *array) {
    return rl_copy_as(array, rl_compute_dtype(array->dtype));
}

static reel_rule_call call_for(const rl_optim *optim, const rl_trained *trained, rl_group group) {
    return (reel_rule_call){optim->attrs,
                            trained->name,
                            trained->steps + 1,
                            group.lr,
                            group.weight_decay,
                            group.momentum,
                            widened(&trained->tensor->array)};
}

/* The names of the rule and the parameter head any message. */
typedef struct place {
    rl_frame rule, parameter;
    reel_scope scope;
} place;

static void enter(place *here, const rl_optim *optim, const rl_trained *trained) {
    rl_frame_enter(&here->rule, RL_FRAME_OP, optim->rule.name);
    rl_frame_enter(&here->parameter, RL_FRAME_OP, trained->name);
    here->scope = rl_scope_enter_plain(optim->device);
}

/* `result` may be NULL. */
static reel_tensor leave(const place *here, reel_tensor result) {
    result = rl_scope_leave_returning(here->scope, result);
    rl_frame_leave(&here->rule);
    return result;
}

/* State stays an expression, with no memory, until it is needed. */
static rl_array first_state(const rl_optim *optim, const rl_trained *trained, reel_tensor value) {
    const rl_array *given = rl_array_of(rl_on_device(value, optim->device));
    if (!given->storage) return (rl_array){0};
    rl_layout layout = rl_dense_like(&given->layout.shape, &given->layout);
    if (given->storage->is_constant)
        return rl_constant(optim->device, given->dtype, &layout, given->storage->constant);
    rl_array state = rl_defer(RL_CAST, given->dtype, NULL, given, 1);
    if (rl_owns_any(trained) || !state.storage) return state;
    rl_array unkept = rl_unkept_state(optim, &state);
    rl_array_drop(&state);
    return unkept;
}

static void start(const rl_optim *optim, rl_trained *trained, double momentum, bool again) {
    const reel_rule *rule = &optim->rule;
    place here;
    enter(&here, optim, trained);
    reel_rule_call call = call_for(optim, trained, optim->groups.items[trained->group]);
    call.momentum = momentum;
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++)
        if (rule->state[i]) call.state[i] = reel_full_like(call.weight, 0);
    if (rule->start && reel_ok()) rule->start(&call);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) {
        if (rule->state[i] && call.state[i] && !trained->state[i].storage)
            trained->state[i] = first_state(optim, trained, call.state[i]);
        rl_set_use(&trained->state[i], RL_HOLDS_OPTIMIZER);
    }
    if (!again) memcpy(trained->number, call.number, sizeof call.number);
    leave(&here, NULL);
}

void rl_start_rule(rl_optim *optim, double momentum, bool again) {
    for (int i = 0; i < optim->trained.count && reel_ok(); i++)
        start(optim, &optim->trained.items[i], momentum, again);
}

/* min(1, clip_norm / (norm + 1e-6)), as in PyTorch. It stays on the device. */
static reel_tensor clip_factor(const rl_optim *optim, reel_tensor squares) {
    reel_tensor ratio =
        reel_div(reel_scalar(optim->update.clip_norm), rl_plus(reel_sqrt(squares), 1e-6));
    return reel_materialize(rl_at_most(ratio, 1));
}

/* `clip` may be NULL. */
static reel_tensor true_gradient(const rl_optim *optim, const rl_trained *trained,
                                 reel_tensor clip) {
    reel_tensor grad =
        rl_times(widened(&rl_trained_leaf(trained)->grad), rl_descent_scale(optim, trained));
    if (clip) grad = reel_mul(grad, rl_in_dtype(clip, reel_dtype_of(grad)));
    double limit = optim->update.clip_value;
    return isfinite(limit) ? rl_at_most(rl_at_least(grad, -limit), limit) : grad;
}

/* A parameter's new state. */
typedef struct rl_outcome {
    rl_array state[REEL_RULE_MAX_STATE];
    double number[REEL_RULE_MAX_STATE];
} outcome;

/* rl_stage, with the rounding of the backend's own updates. */
static reel_tensor stage_weight(const rl_optim *optim, const rl_trained *trained,
                                reel_tensor value) {
    rl_array like = trained->tensor->array;
    if (!rl_rounds_stochastically(trained)) return rl_stage(&like, value, "weight");
    like.dtype = REEL_F32;
    rl_view exact = rl_read(rl_stage(&like, value, "weight"));
    reel_tensor rounded = rl_empty(REEL_BF16, exact.layout);
    rl_rounding rounding = {exact.data, rl_read(rounded).data, rl_numel(&like.layout.shape),
                            trained->steps + 1, (int)(trained - optim->trained.items)};
    RL_RUN(optim->device, round_stochastically, &rounding);
    return rounded;
}

/* Returns the new weight. */
static reel_tensor compute(const rl_optim *optim, const rl_trained *trained, rl_group group,
                           reel_tensor clip, outcome *next) {
    const rl_array *state = trained->state;
    place here;
    enter(&here, optim, trained);
    reel_rule_call call = call_for(optim, trained, group);
    call.grad = true_gradient(optim, trained, clip);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++)
        if (state[i].storage) call.state[i] = rl_copy_as(&state[i], state[i].dtype);
    memcpy(call.number, trained->number, sizeof call.number);
    if (reel_ok()) optim->rule.update(&call);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) {
        if (state[i].storage)
            next->state[i] = rl_array_share(
                rl_array_of(rl_stage(&state[i], call.state[i], optim->rule.state[i])));
        else if (call.state[i])
            reel_fail(REEL_ERROR_ARGUMENT, "the rule set state[%d], which it did not start with",
                      i);
    }
    memcpy(next->number, call.number, sizeof call.number);
    return leave(&here, stage_weight(optim, trained, call.weight));
}

/* Nobody else has the state's memory, so the new is adopted where a weight has to be copied. */
static void adopt(rl_trained *trained, const outcome *next) {
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) {
        rl_array_drop(&trained->state[i]);
        trained->state[i] = rl_array_share(&next->state[i]);
        rl_set_use(&trained->state[i], RL_HOLDS_OPTIMIZER);
    }
    memcpy(trained->number, next->number, sizeof next->number);
}

/* An empty parameter is every rank's. */
static bool computes(const rl_trained *trained) {
    return rl_owns_any(trained) || rl_numel(&trained->tensor->array.layout.shape) == 0;
}

rl_rule_update rl_prepare_rule(rl_optim *optim, const rl_group *settings, reel_tensor squares) {
    int count = optim->trained.count;
    rl_rule_update update = {rl_calloc((size_t)count, sizeof(outcome)),
                             rl_calloc((size_t)count, sizeof(reel_tensor))};
    reel_tensor clip = squares ? clip_factor(optim, squares) : NULL;
    for (int i = 0; update.outcomes && update.weights && i < count && reel_ok(); i++) {
        const rl_trained *trained = &optim->trained.items[i];
        if (!rl_is_due(trained)) continue;
        if (computes(trained))
            update.weights[i] =
                compute(optim, trained, settings[trained->group], clip, &update.outcomes[i]);
        rl_settle(trained->tensor->array.storage);
    }
    reel_synchronize(optim->device->id); /* a fault on the device must stop the update */
    return update;
}

void rl_finish_rule(rl_optim *optim, rl_rule_update *update, bool commit) {
    int count = optim->trained.count;
    if (commit) rl_commit(optim->params, update->weights, count);
    for (int i = 0; commit && i < count && reel_ok(); i++) {
        rl_trained *trained = &optim->trained.items[i];
        if (update->weights[i]) adopt(trained, &update->outcomes[i]);
        trained->steps += rl_is_due(trained);
    }
    for (int i = 0; update->outcomes && i < count; i++)
        for (int j = 0; j < REEL_RULE_MAX_STATE; j++) rl_array_drop(&update->outcomes[i].state[j]);
    free(update->outcomes);
    free(update->weights);
}

static bool check_rule(const reel_rule *rule, const reel_optim_options *options) {
    return RL_REQUIRE(rule->name && *rule->name && rule->update, REEL_ERROR_ARGUMENT,
                      "a rule needs a name and an update function") &&
           RL_REQUIRE((unsigned)rule->momentum <= REEL_MOMENTUM_NONE, REEL_ERROR_ARGUMENT,
                      "the rule's momentum, %d, is not a reel_momentum_use", (int)rule->momentum) &&
           RL_REQUIRE(!options->attrs == !rule->attrs_size, REEL_ERROR_ARGUMENT,
                      "%s needs both attrs and an attrs_size, or neither", rule->name);
}

/* A bad or repeated name should show now, and not at the first save. */
static void check_names(reel_optim optim) {
    reel_scope scope = rl_scope_enter();
    rl_state state;
    rl_state_collect(optim, &state);
    rl_state_free(&state);
    rl_scope_leave(scope);
}

reel_optim reel_optim_new_with(reel_params params, const reel_rule *rule,
                               const reel_optim_options *options) {
    RL_READ_OPTIONS(reel_optim_options, chosen, REEL_OPTIM_DEFAULTS_, options);
    RL_READ_OPTIONS(reel_rule, whole, REEL_NO_DEFAULTS_, rule);
    if (!check_rule(&whole, &chosen)) return rl_invalid;
    reel_optim optim = rl_optim_new(params, &whole, &chosen, (rl_update){0});
    check_names(optim);
    return reel_ok() ? optim : rl_invalid;
}

RL_DEFINE_DEFAULTS(reel_optim_defaults, reel_optim_options, REEL_OPTIM_DEFAULTS_)
