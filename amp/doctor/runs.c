/* Running the batch. Gradients are handed back and never gathered, so no leaf, optimizer or
 * listener notices; and all that a run changes is put back after it. */
#include "amp/doctor/doctor.h"
#include "autograd/anomaly/anomaly.h"
#include "autograd/finite.h"
#include "nn/module.h"

#include <math.h>
#include <reel/ops.h>

enum { RETREATS = 3, RETREAT_FACTOR = 16 };

/* Nothing of the caller's settings reaches a run but the device and the random stream. */
static reel_scope begin_run(rl_doctor *self) {
    reel_scope scope = rl_scope_enter();
    rl_settings *now = rl_settings_now();
    if (scope.id) *now = (rl_settings){.device = now->device, .rng = now->rng, .rehearsing = true};
    self->runs++;
    return scope;
}

static void put_back(const rl_doctor *self) {
    reel_snapshot_restore(self->snapshot);
    for (int i = 1; i < self->layer_count; i++) {
        rl_module *module = rl_lookup(self->plain->places.items[i].module, &rl_module_class);
        if (module) module->training = self->was_training[i];
    }
}

static void end_run(const rl_doctor *self, reel_scope scope) {
    rl_scope_leave(scope);
    put_back(self);
}

/* Every run has the same ops, each in its own module, whatever the policy. */
static void use(reel_amp amp) {
    rl_amp *own = rl_use(amp, &rl_amp_class);
    if (own) own->hooks.wants_plain_ops = true;
    reel_autocast(amp);
}

static void use_fp32(const rl_doctor *self) {
    use(reel_amp_new(.enabled = false, .model = self->model));
}

static void use_policy(const rl_doctor *self, reel_policy policy) {
    reel_amp_options options = self->plain->options;
    options.model = self->model;
    options.policy = policy;
    use(reel_amp_new_with(&options));
}

static reel_tensor compute_loss(const rl_doctor *self) {
    reel_scope scope = rl_scope_enter();
    reel_tensor loss = reel_ok() ? self->loss(self->context) : rl_invalid;
    if (RL_REQUIRE(loss, REEL_ERROR_ARGUMENT, "the loss function returned NULL")) {
        reel_shape shape = reel_shape_of(loss);
        RL_REQUIRE(rl_numel(&shape) == 1 && reel_dtype_is_float(reel_dtype_of(loss)),
                   REEL_ERROR_SHAPE, "the loss must be one floating-point value, not %s%s",
                   reel_dtype_name(reel_dtype_of(loss)), RL_SHAPE_TEXT(shape));
    }
    return rl_scope_leave_returning(scope, loss);
}

/* An array with each parameter's gradient, or NULL in its place, for the caller to free. */
static reel_tensor *gradients_of(const rl_doctor *self, reel_tensor loss, double scale) {
    int count = self->parameters.count;
    reel_tensor *gradients = reel_ok() ? rl_calloc((size_t)count + 1, sizeof(reel_tensor)) : NULL;
    if (gradients && count > 0)
        reel_gradients(loss, self->parameters.items, count, gradients, .retain_graph = true,
                       .gradient = reel_full_like(loss, scale), .allow_unused = true);
    return gradients;
}

static char *anomaly_of_run(const rl_doctor *self) {
    char *found = NULL;
    reel_scope scope = rl_scope_enter();
    rl_note_anomaly(&found);
    free(gradients_of(self, compute_loss(self), 1));
    rl_scope_leave(scope);
    return found;
}

char *rl_first_anomaly(rl_doctor *self, reel_policy policy) {
    reel_scope scope = begin_run(self);
    if (policy)
        use_policy(self, policy);
    else
        use_fp32(self);
    char *found = anomaly_of_run(self);
    end_run(self, scope);
    return found;
}

/* The gradients go to the scope outside. Returns whether they are finite. */
static bool run_reference(rl_doctor *self, double *loss_value) {
    reel_scope scope = begin_run(self);
    use_fp32(self);
    reel_scope forward = rl_scope_enter();
    rl_vet_loss_function(self);
    reel_tensor loss = rl_scope_leave_returning(forward, compute_loss(self));
    rl_record_spectra(self);
    reel_tensor *gradients = self->fp32_gradients = gradients_of(self, loss, 1);
    *loss_value = reel_item(loss);
    bool finite = true;
    RL_LIST(rl_tensor *) carried = {0};
    for (int i = 0; gradients && i < self->parameters.count && reel_ok(); i++) {
        rl_tensor *gradient = gradients[i] ? rl_tensor_use(reel_materialize(gradients[i])) : NULL;
        if (gradient && RL_PUSH(carried, gradient)) rl_hold(gradient);
        finite &= rl_all_finite(gradients[i]);
    }
    end_run(self, scope);
    for (int i = 0; i < carried.count; i++) {
        rl_scope_hold(carried.items[i]);
        rl_drop(carried.items[i]);
    }
    free(carried.items);
    return finite;
}

double rl_run_in_fp32(rl_doctor *self, char **cause) {
    double loss = NAN;
    if (!run_reference(self, &loss) || !isfinite(loss)) {
        *cause = reel_ok() ? rl_first_anomaly(self, NULL) : NULL;
        if (!*cause) *cause = rl_format("the loss is %g, or a gradient is not finite", loss);
        return loss;
    }
    reel_scope scope = begin_run(self);
    use_fp32(self);
    double again = reel_item(compute_loss(self));
    end_run(self, scope);
    RL_REQUIRE(again == loss, REEL_ERROR_ARGUMENT,
               "the loss function gave %.9g and then %.9g in fp32: it must use the same batch at "
               "every call, and anything else that it changes belongs in .state",
               loss, again);
    return loss;
}

static void run_backward(const rl_doctor *self, rl_trial *trial, reel_tensor loss) {
    reel_scope scope = rl_scope_enter();
    reel_tensor *gradients = gradients_of(self, loss, trial->loss_scale);
    for (int i = 0; i < self->layer_count; i++)
        trial->layers[i].parameter_gradients = (rl_census){0};
    rl_census all = {0};
    for (int i = 0; gradients && i < self->parameters.count && reel_ok(); i++) {
        if (!gradients[i] || !self->fp32_gradients[i]) continue;
        rl_census census =
            rl_compare_values(gradients[i], trial->loss_scale, self->fp32_gradients[i], -INFINITY);
        rl_census_add(&trial->layers[self->owners.items[i]].parameter_gradients, &census);
        rl_census_add(&all, &census);
    }
    trial->gradient_error = rl_gradient_error(&all);
    free(gradients);
    rl_scope_leave(scope);
}

/* What happens inside a fused rule is not predicted, so a scale counts only once it has run. */
static void find_scale(rl_doctor *self, rl_trial *trial, reel_tensor loss) {
    double scale = rl_choose_scale(self, trial);
    int retreats = scale == 1 && trial->gradients.count == 0 ? 0 : RETREATS;
    for (int tries = 0; tries <= retreats && scale >= self->plain->options.min_scale; tries++) {
        bool known = trial->loss_scale == scale;
        trial->loss_scale = scale;
        if (!known) run_backward(self, trial, loss);
        if (!isnan(trial->gradient_error)) return;
        scale /= RETREAT_FACTOR;
    }
}

static rl_trial run_low(rl_doctor *self, reel_policy policy, double loss_scale, bool examines) {
    rl_trial trial = {rl_calloc((size_t)self->layer_count, sizeof(rl_findings)),
                      .loss_scale = loss_scale, .gradient_error = NAN};
    if (!trial.layers) return trial;
    reel_scope scope = begin_run(self);
    use_policy(self, policy);
    reel_scope forward = rl_scope_enter();
    rl_watch_forward(self, &trial, examines);
    reel_tensor loss = rl_scope_leave_returning(forward, compute_loss(self));
    trial.loss = reel_item(loss);
    if (!trial.was_mended) {
        reel_scope backward = rl_scope_enter();
        rl_find_narrow_gradients(self, &trial);
        run_backward(self, &trial, loss);
        rl_scope_leave(backward);
        if (examines && reel_ok()) find_scale(self, &trial, loss);
    }
    end_run(self, scope);
    return trial;
}

rl_trial rl_run_plain(rl_doctor *self, double loss_scale) {
    return run_low(self, self->plain->policy ? rl_handle_of(self->plain->policy) : NULL, loss_scale,
                   false);
}

rl_trial rl_run_trial(rl_doctor *self, reel_policy policy) {
    return run_low(self, policy, 1, true);
}

/* A gradient that is zero in theory, as for a bias before a norm, is all noise in fp32 too. */
static bool is_noise(const rl_census *own, const rl_census *all) {
    const double least_share = 1e-4;
    return own->squared_size * (double)all->values <=
           least_share * least_share * all->squared_size * (double)own->values;
}

/* The gradients show what no single layer does: one that magnifies the rounding of its inputs. */
bool rl_is_clean(const rl_doctor *self, const rl_trial *trial) {
    if (!reel_ok() || !isfinite(trial->loss) || isnan(trial->gradient_error)) return false;
    rl_census all = {0};
    for (int i = 0; i < self->layer_count; i++)
        rl_census_add(&all, &trial->layers[i].parameter_gradients);
    for (int i = 0; i < self->layer_count; i++) {
        const rl_census *own = &trial->layers[i].parameter_gradients;
        if (trial->layers[i].ailment ||
            (rl_relative_error(own) > self->options.gradient_tolerance && !is_noise(own, &all)))
            return false;
    }
    return true;
}

void rl_trial_free(rl_trial *trial) {
    free(trial->layers);
    free(trial->gradients.items);
    *trial = (rl_trial){0};
}
