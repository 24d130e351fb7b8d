/* A step is a transaction: everything that can fail comes first, and then one backend call updates
 * every parameter. An optimizer that the backend does not know goes on in rule.c. */
#include "autograd/pin.h"
#include "optim/optimizer.h"

#include <reel/ops.h>

/* The parameters that have a gradient. */
typedef struct step {
    rl_optim *optim;
    rl_segment *segments;
    rl_trained **trained;
    int count;
} step;

static step gather_gradients(rl_optim *optim) {
    step self = {optim, rl_calloc((size_t)optim->trained.count, sizeof(rl_segment)),
                 rl_calloc((size_t)optim->trained.count, sizeof(rl_trained *))};
    for (int i = 0; self.segments && self.trained && i < optim->trained.count; i++) {
        rl_trained *trained = &optim->trained.items[i];
        const rl_leaf *leaf = rl_trained_leaf(trained);
        if (!RL_REQUIRE(
                trained->tensor->source.node == trained->node, REEL_ERROR_ARGUMENT,
                "'%s' was moved or converted after its optimizer was made: make the optimizer last",
                trained->name))
            break;
        if (!rl_is_due(trained)) continue;
        rl_array owned = rl_flat_range(&leaf->grad, trained->owned);
        self.trained[self.count] = trained;
        self.segments[self.count++] = (rl_segment){
            trained->owned.end - trained->owned.begin, leaf->grad.dtype,
            .grad = rl_array_read(&owned).data, .unscale = rl_descent_scale(optim, trained)};
    }
    return self;
}

static void free_step(step *self) {
    free(self->segments);
    free(self->trained);
}

/* Each gradient's sum of squares, then the total. */
static reel_tensor sum_squares(const step *self) {
    reel_tensor squares = rl_empty(REEL_F64, rl_row_major(&REEL_SHAPE(self->count + 1)));
    double *data = rl_read(squares).data;
    RL_RUN(self->optim->device, grad_squares, self->segments, self->count, data);
    rl_optim_peers *peers = self->optim->peers;
    return peers ? peers->combine_squares(peers, squares) : squares;
}

static void remember_squares(const step *self, reel_tensor squares) {
    rl_array_drop(&self->optim->last_squares);
    const rl_tensor *total = squares ? rl_tensor_use(reel_select(squares, 0, self->count)) : NULL;
    self->optim->last_squares = total ? rl_array_share(&total->array) : (rl_array){0};
}

/* The one place where a fused step waits for the device. */
static void find_overflow(const step *self, reel_tensor squares, rl_step_result *result) {
    const double *sums = rl_read(rl_on_device(squares, rl_cpu())).data;
    result->checked = sums && self->count > 0;
    for (int i = self->count - 1; sums && i >= 0; i--) {
        if (isfinite(sums[i])) continue;
        result->overflowed = self->trained[i]->name;
        result->loss_scale = rl_trained_leaf(self->trained[i])->loss_scale;
    }
}

static bool has_scaled_gradient(const step *self) {
    for (int i = 0; i < self->count; i++)
        if (rl_trained_leaf(self->trained[i])->loss_scale != 1) return true;
    return false;
}

static bool has_current_low_copy(const rl_trained *trained) {
    const rl_leaf *leaf = rl_trained_leaf(trained);
    const rl_array *weight = &trained->tensor->array;
    return leaf->low_copy.storage && leaf->low_copy_version == weight->storage->version &&
           weight->dtype == REEL_F32 && rl_same_layout(&leaf->low_copy.layout, &weight->layout);
}

static void *memory_to_write(const rl_array *array) {
    return array->storage ? rl_array_write(array).data : NULL;
}

static void settle(const rl_trained *trained) {
    const rl_array *written[] = {&trained->tensor->array, &trained->state[0], &trained->state[1],
                                 &trained->device_steps, &rl_trained_leaf(trained)->low_copy};
    for (int i = 0; i < RL_COUNT(written); i++)
        if (written[i]->storage) rl_settle(written[i]->storage);
}

static void complete_segment(const rl_optim *optim, const rl_trained *trained, rl_group group,
                             rl_segment *segment) {
    rl_leaf *leaf = rl_trained_leaf(trained);
    bool refresh_copy = !optim->is_sharded && has_current_low_copy(trained);
    rl_array owned = rl_flat_range(&trained->tensor->array, trained->owned);
    segment->lr = group.lr;
    segment->weight_decay = group.weight_decay;
    segment->momentum = group.momentum;
    segment->stochastic = rl_rounds_stochastically(trained);
    segment->parameter = (int)(trained - optim->trained.items);
    segment->first = trained->owned.begin;
    segment->weight = memory_to_write(&owned);
    segment->steps = memory_to_write(&trained->device_steps);
    if (optim->update.rule != RL_SGD || group.momentum != 0)
        segment->moment[0] = memory_to_write(&trained->state[0]);
    segment->moment[1] = memory_to_write(&trained->state[1]);
    if (!refresh_copy) return;
    segment->low_copy = memory_to_write(&leaf->low_copy);
    segment->low_dtype = leaf->low_copy.dtype;
    leaf->low_copy_version = trained->tensor->array.storage->version;
}

static void commit_fused(const step *self, const rl_group *settings, reel_tensor squares) {
    rl_optim *optim = self->optim;
    for (int i = 0; i < self->count; i++)
        complete_segment(optim, self->trained[i], settings[self->trained[i]->group],
                         &self->segments[i]);
    rl_update update = optim->update;
    update.refusals = rl_array_view(&optim->refusals).data;
    if (squares) update.total_squares = (const double *)rl_read(squares).data + self->count;
    RL_RUN(optim->device, update, &update, self->segments, self->count);
}

/* A schedule may be the program's function, so it runs before the step points into any memory. */
static rl_group *scheduled_settings(const rl_optim *optim) {
    rl_group *settings =
        reel_ok() ? rl_calloc((size_t)optim->groups.count, sizeof *settings) : NULL;
    for (int i = 0; settings && i < optim->groups.count; i++) settings[i] = rl_scheduled(optim, i);
    return settings;
}

/* Prepares, hears from any other ranks, and then writes, unless there are no `settings` or an error
 * forbids it. */
static bool apply(const step *self, reel_tensor squares, const rl_group *settings) {
    rl_optim *optim = self->optim;
    for (int i = 0; settings && rl_is_fused(optim) && i < self->count; i++)
        settle(self->trained[i]);
    rl_rule_update by_rule = {0};
    if (settings && !rl_is_fused(optim))
        by_rule = rl_prepare_rule(
            optim, settings,
            isfinite(optim->update.clip_norm) ? reel_select(squares, 0, self->count) : NULL);

    bool agreed = optim->peers ? optim->peers->agree(optim->peers) : reel_ok(),
         commit = agreed && settings;
    if (commit && rl_is_fused(optim)) commit_fused(self, settings, squares);
    if (!rl_is_fused(optim)) rl_finish_rule(optim, &by_rule, commit);
    bool applied = commit && reel_ok();
    optim->steps += applied;
    if (optim->schedule) optim->schedule->step += applied;
    if (optim->peers) optim->peers->finish(optim->peers, agreed, commit);
    return applied;
}

void rl_uncount_refusals(rl_optim *optim) {
    if (!optim->refusals.storage || optim->faults_seen == optim->device->faults) return;
    int faults = optim->device->faults;
    int64_t refusals = 0;
    RL_RUN(optim->device, download, &refusals, rl_array_view(&optim->refusals).data,
           sizeof refusals);
    if (!reel_ok()) return;
    int64_t refused = refusals - optim->refusals_seen;
    optim->steps -= refused;
    if (optim->schedule) optim->schedule->step = RL_MAX(optim->schedule->step - refused, 0);
    optim->refusals_seen = refusals;
    optim->faults_seen = faults;
}

bool rl_check_not_stepping(const rl_optim *optim) {
    if (optim->is_stepping)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "an optimizer cannot be stepped or regrouped in the middle of its own step");
    return !optim->is_stepping;
}

rl_step_result rl_optim_step(rl_optim *optim, bool skip_overflow) {
    if (!rl_check_not_stepping(optim)) return (rl_step_result){0};
    optim->is_stepping = true;
    RL_SPAN(RL_SPAN_STEP, optim->rule.name);
    rl_uncount_refusals(optim);
    rl_step_result result = {0};
    reel_scope scope = rl_scope_enter_plain(optim->device);
    if (optim->peers) optim->peers->combine_gradients(optim->peers);
    rl_group *settings = scheduled_settings(optim);
    step self = gather_gradients(optim);
    result.scaled = has_scaled_gradient(&self);
    RL_REQUIRE(skip_overflow || !result.scaled, REEL_ERROR_GRADIENT,
               "these gradients carry a loss scale, and may have overflowed: use reel_amp_step");
    bool needs_squares = skip_overflow || isfinite(optim->update.clip_norm);
    reel_tensor squares = needs_squares || optim->measures ? sum_squares(&self) : NULL;
    remember_squares(&self, optim->measures ? squares : NULL);
    if (skip_overflow) find_overflow(&self, squares, &result);
    bool skip = result.overflowed || !reel_ok();
    result.applied = apply(&self, needs_squares ? squares : NULL, skip ? NULL : settings);
    if (reel_ok()) optim->skipped_in_a_row = result.applied ? 0 : optim->skipped_in_a_row + 1;
    for (int i = 0; i < optim->trained.count; i++)
        rl_leaf_clear(rl_trained_leaf(&optim->trained.items[i]));
    free(settings);
    free_step(&self);
    rl_scope_leave(scope);
    optim->is_stepping = false;
    return result;
}

bool reel_optim_step(reel_optim optim) {
    RL_PIN(optim);
    rl_optim *self = rl_lookup(optim, &rl_optim_class);
    return self && rl_optim_step(self, false).applied;
}

reel_tensor reel_optim_grad_norm(reel_optim optim) {
    rl_optim *found = rl_lookup(optim, &rl_optim_class);
    if (!found) return rl_invalid;
    RL_SPAN(RL_SPAN_OPTIMIZER, "grad_norm");
    reel_scope scope = rl_scope_enter_plain(found->device);
    if (found->peers)
        return rl_scope_leave_returning(scope, found->peers->gradient_norm(found->peers));
    step self = gather_gradients(found);
    reel_tensor norm = reel_sqrt(reel_select(sum_squares(&self), 0, self.count));
    free_step(&self);
    return rl_scope_leave_returning(scope, norm);
}

void reel_optim_track_grad_norm(reel_optim optim, bool enabled) {
    rl_optim *self = rl_lookup(optim, &rl_optim_class);
    if (self) self->measures = enabled;
}

reel_tensor reel_optim_last_grad_norm(reel_optim optim) {
    const rl_optim *self = rl_use(optim, &rl_optim_class);
    if (!self) return rl_invalid;
    if (!self->last_squares.storage) return NULL;
    reel_scope scope = rl_scope_enter_plain(self->device);
    return rl_scope_leave_returning(scope, reel_sqrt(rl_wrap(rl_array_share(&self->last_squares))));
}
