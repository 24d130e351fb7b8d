/* What is wrong with the options is found before training, and not hours into it. */
#include "base/options.h"
#include "train/fit/run.h"

#include <reel/snapshot.h>
#include <string.h>

#define REQUIRE(condition, ...) RL_REQUIRE(condition, REEL_ERROR_ARGUMENT, __VA_ARGS__)

RL_DEFINE_DEFAULTS(reel_fit_defaults, reel_fit_options, REEL_FIT_DEFAULTS_)

static void check_ranges(const reel_fit_options *o) {
#define AT_LEAST(field, least)                                                                   \
    REQUIRE(o->field >= (least), "the trainer's ." #field " must be at least %d, not %g", least, \
            (double)o->field)
    AT_LEAST(epochs, 0);
    AT_LEAST(steps, 0);
    AT_LEAST(accumulate, 1);
    AT_LEAST(validate_steps, 0);
    AT_LEAST(validate_epochs, 0);
    AT_LEAST(validation_batches, 1);
    AT_LEAST(patience, 0);
    AT_LEAST(min_delta, 0);
    AT_LEAST(save_steps, 0);
    AT_LEAST(save_minutes, 0);
    AT_LEAST(stop_after, 0);
    AT_LEAST(check_steps, 1);
    AT_LEAST(log_steps, 1);
    REQUIRE(o->max_loss > 0, "the trainer's .max_loss must be above 0, not %g", o->max_loss);
    REQUIRE(o->rollbacks >= 0 && o->rollbacks <= REEL_MAX_ROLLBACKS,
            "the trainer's .rollbacks must be from 0 to %d, not %d", REEL_MAX_ROLLBACKS,
            o->rollbacks);
    REQUIRE(o->rollback_lr > 0 && o->rollback_lr <= 1,
            "the trainer's .rollback_lr must be above 0 and at most 1, not %g", o->rollback_lr);
}

static void check_needs(const reel_fit_options *o) {
#define NEEDS(field, other) \
    REQUIRE(!o->field || o->other, "the trainer's ." #field " needs ." #other)
    NEEDS(validation_loss, validation);
    NEEDS(validate_steps, validation);
    NEEDS(metrics, validation);
    NEEDS(patience, validation);
    NEEDS(plateau, validation);
    NEEDS(save_best, validation);
    NEEDS(restore_best, validation);
    NEEDS(on_validation, validation);
    NEEDS(save_best, checkpoint);
    NEEDS(save_steps, checkpoint);
    NEEDS(save_minutes, checkpoint);
    NEEDS(background, checkpoint);
    NEEDS(rollbacks, checkpoint);
    REQUIRE(!o->metrics || o->metrics != o->train_metrics,
            "the trainer's .metrics and .train_metrics must be two objects");
}

static void check_length(const reel_fit_options *o) {
    bool has_epochs = reel_loader_batches(o->loader) != REEL_ENDLESS;
    REQUIRE(has_epochs || o->epochs == REEL_ENDLESS,
            "an endless loader has no epochs: give the trainer .steps");
    REQUIRE(o->epochs != REEL_ENDLESS || o->steps != REEL_ENDLESS || o->patience || o->stop ||
                o->on_step || o->on_validation || o->on_epoch || o->dry_run ||
                o->stop_after != REEL_ENDLESS,
            "nothing would end this run: give the trainer .epochs or .steps");
    REQUIRE(!o->patience || o->validate_steps || (has_epochs && o->validate_epochs),
            "the trainer's .patience needs validations along the way: give it .validate_steps");
}

/* Only a call tells whether the optimizer has one. */
static void check_plateau(reel_optim optim) {
    reel_scope scope = reel_scope_open();
    reel_snapshot before = reel_snapshot_new();
    reel_snapshot_add(before, optim);
    reel_plateau_lr_step(optim, 0);
    reel_snapshot_restore(before);
    reel_scope_close(scope);
}

static void complete_validation(reel_fit_options *o) {
    if (!o->validation_loss) o->validation_loss = o->loss;
    if (!o->metrics) o->metrics = reel_metrics_new();
    REQUIRE(o->validation_loss, "to validate, the trainer needs .loss or .validation_loss");
    REQUIRE(RL_MIN(reel_loader_batches(o->validation), o->validation_batches) != REEL_ENDLESS,
            "the validation loader is endless: give the trainer .validation_batches");
    reel_metrics_value(o->metrics, o->monitor); /* fails if there is no such metric */
    if (reel_ok() && (strcmp(o->monitor, "accuracy") == 0 ||
                      (strncmp(o->monitor, "top_", 4) == 0 &&
                       !o->monitor[4 + strspn(o->monitor + 4, "0123456789")])))
        o->maximize = true;
}

static bool read_common(rl_fit *run, const reel_fit_options *options) {
    RL_READ_OPTIONS(reel_fit_options, o, REEL_FIT_DEFAULTS_, options);
    REQUIRE(o.model, "the trainer needs a .model");
    check_ranges(&o);
    if (!o.monitor) o.monitor = "loss";
    if (!o.context) o.context = o.model;
    if (!o.amp && o.choice)
        o.amp = reel_amp_new(.dtype = reel_choice_precision(o.choice), .model = o.model);
    run->o = o;
    return reel_ok();
}

bool rl_fit_read_options(rl_fit *run, const reel_fit_options *options) {
    reel_fit_options *o = &run->o;
    if (!read_common(run, options) || !REQUIRE(o->optim, "the trainer needs an .optim") ||
        !REQUIRE(o->loader, "the trainer needs a .loader") ||
        !REQUIRE(!o->loss != !o->step, "the trainer needs one of .loss and .step"))
        return false;
    run->optims[run->optim_count++] = o->optim;
    for (int i = 0; i < REEL_MAX_OTHER_OPTIMS; i++)
        if (o->other_optims[i]) run->optims[run->optim_count++] = o->other_optims[i];
    REQUIRE(run->optim_count == 1 || o->step, "the trainer's .other_optims need .step");
    check_needs(o);
    check_length(o);
    if (o->plateau) check_plateau(o->optim);
    if (o->validation) complete_validation(o);
    return reel_ok();
}

bool rl_fit_read_validation_options(rl_fit *run, const reel_fit_options *options) {
    if (read_common(run, options) &&
        REQUIRE(run->o.validation, "there is no .validation loader to validate on"))
        complete_validation(&run->o);
    return reel_ok();
}
