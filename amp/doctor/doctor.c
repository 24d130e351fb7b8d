/* An examination from beginning to end. */
#include "amp/doctor/doctor.h"

#include "base/options.h"

#include <math.h>
#include <reel/random.h>

static bool check_options(const reel_doctor_options *o) {
    const char *name = rl_format_name(o->dtype);
    return RL_REQUIRE(rl_is_half(o->dtype) || o->dtype == REEL_F8_E4M3, REEL_ERROR_DTYPE,
                      "it examines fp16, bf16 and fp8, not %s",
                      name ? name : reel_dtype_name(o->dtype)) &&
           RL_REQUIRE(o->headroom >= 1 && o->headroom <= 1024, REEL_ERROR_ARGUMENT,
                      "headroom must be from 1 to 1024, not %g", o->headroom) &&
           RL_REQUIRE(o->tolerance > 0 && o->gradient_tolerance > 0, REEL_ERROR_ARGUMENT,
                      "tolerance (%g) and gradient_tolerance (%g) must be above 0", o->tolerance,
                      o->gradient_tolerance);
}

/* The caller's configuration, with the model's places. Weights stay in the dtype that they have. */
static const rl_amp *plain_amp(rl_doctor *self) {
    const rl_amp *given = self->options.amp ? rl_use(self->options.amp, &rl_amp_class) : NULL;
    if (self->options.dtype == REEL_AUTO)
        self->options.dtype = given ? given->options.dtype : REEL_F16;
    if (!check_options(&self->options) ||
        !RL_REQUIRE(!given || given->options.autocast, REEL_ERROR_ARGUMENT,
                    "its advice is to cast, which an amp with .autocast = false forbids"))
        return NULL;
    reel_amp amp =
        reel_amp_new(.dtype = self->options.dtype, .model = self->model,
                     .policy = given && given->policy ? rl_handle_of(given->policy) : NULL,
                     .tile =
                         given && given->options.enabled ? given->options.tile : (reel_amp_tile){0},
                     .min_size = given ? given->options.min_size : 0);
    return rl_use(amp, &rl_amp_class);
}

static void remember_state(rl_doctor *self) {
    self->snapshot = reel_snapshot_new();
    reel_snapshot_add(self->snapshot, self->model);
    reel_snapshot_add(self->snapshot, reel_current_rng());
    if (self->options.state) reel_snapshot_add(self->snapshot, self->options.state);
    self->was_training = rl_calloc((size_t)self->layer_count, sizeof(bool));
    for (int i = 1; self->was_training && i < self->layer_count; i++)
        self->was_training[i] = reel_is_training(self->plain->places.items[i].module);
}

static char *why_incurable(rl_doctor *self, reel_policy all_kept) {
    char *anomaly = rl_first_anomaly(self, all_kept);
    return anomaly ? anomaly
                   : rl_format("the model or the loss narrows values by itself, as with reel_cast");
}

static void treat(rl_doctor *self, rl_diagnosis *report, reel_ailment *kept, reel_policy as_given) {
    rl_trial plain = rl_run_plain(self, self->options.amp ? reel_amp_scale(self->options.amp) : 1);
    rl_trial trial = rl_run_trial(self, as_given);
    if (reel_ok()) rl_report_before(report, &plain, &trial);
    trial = rl_find_cure(self, trial, kept);
    reel_policy policy = reel_ok() ? rl_prescribe(self, kept, trial.layers) : NULL;
    if (rl_is_clean(self, &trial)) {
        rl_report_advice(report, &trial, kept);
        bool keeps = rl_public_part(report)->kept > 0;
        rl_finish_report(report, keeps ? REEL_VERDICT_TREATED : REEL_VERDICT_SOUND, NULL, policy);
    } else if (reel_ok()) {
        rl_report_advice(report, &plain, NULL);
        rl_finish_report(report, REEL_VERDICT_INCURABLE, why_incurable(self, policy), as_given);
    }
    rl_trial_free(&plain);
    rl_trial_free(&trial);
}

static rl_diagnosis *examine(rl_doctor *self) {
    rl_find_layers(self);
    remember_state(self);
    rl_diagnosis *report = rl_diagnosis_new(self);
    reel_ailment *kept = report ? rl_calloc((size_t)self->layer_count, sizeof *kept) : NULL;
    if (!kept) return NULL;
    reel_diagnosis *summary = rl_public_part(report);
    reel_policy as_given = rl_prescribe(self, kept, NULL);
    char *cause = NULL;
    summary->fp32_loss = rl_run_in_fp32(self, &cause);
    if (self->options.amp)
        summary->before.loss_scale = summary->advised.loss_scale =
            reel_amp_scale(self->options.amp);
    if (cause)
        rl_finish_report(report, REEL_VERDICT_FP32_FAILS, cause, as_given);
    else if (reel_ok())
        treat(self, report, kept, as_given);
    summary->runs = self->runs;
    free(kept);
    return report;
}

const reel_diagnosis *reel_doctor_with(reel_module model, reel_doctor_loss loss, void *context,
                                       const reel_doctor_options *options) {
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "doctor");
    RL_READ_OPTIONS(reel_doctor_options, chosen, REEL_DOCTOR_DEFAULTS_, options);
    rl_doctor self = {chosen, model, loss, context};
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (scope.id) rl_settings_now()->rehearsing = true;
    if (RL_REQUIRE(model && loss, REEL_ERROR_ARGUMENT, "it needs a model and a loss function"))
        self.plain = plain_amp(&self);
    rl_diagnosis *report = rl_hold(self.plain ? examine(&self) : NULL);
    rl_free_layers(&self);
    free(self.fp32_gradients);
    free(self.was_training);
    rl_scope_leave(scope);
    rl_frame_leave(&frame);
    const reel_diagnosis *result =
        report && reel_ok() && rl_scope_hold(report) ? rl_public_part(report) : NULL;
    rl_drop(report);
    return result;
}

RL_DEFINE_DEFAULTS(reel_doctor_defaults, reel_doctor_options, REEL_DOCTOR_DEFAULTS_)
